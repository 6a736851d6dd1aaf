"""`/mcp`, called by the official client, which also holds each result to its tool's schema."""

import asyncio
import json
import subprocess
import sys
from datetime import timedelta

import httpx2
import pytest
from mcp import MCPError

from api.mcp import calls, tools
from domains.world.service import pause
from substrate.settings.folders import OWNER_SECRET
from tests.support.callers import favouring, served_market, slowly
from tests.support.console import Console
from tests.support.mcp_clients import over_http, refused
from tests.support.provider import Raw

QUESTION = {"question": "Which queue should we adopt?", "options": ["Kafka", "SQS"]}
LISTING = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
ACCEPT = {"Accept": "application/json, text/event-stream"}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(tools, "WAIT_SECONDS", 0.05)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_ask_reports_progress_and_returns_the_result_with_its_evidence(
    api, provider, monkeypatch, mode
):
    monkeypatch.setattr(calls, "_LOOK_SECONDS", 0.02)
    provider.script("remark", slowly)
    quote = {"text": "Nobody here has run Kafka", "option": "A", "side": "for"}
    provider.script("scores", lambda call: favouring("SQS")(call) | {"quotes": [quote]})
    told = []

    async def on_progress(progress, total, message):
        told.append((progress, message))

    context = [{"name": "team.md", "text": "We are four.\nNobody here has run Kafka."}]
    async with over_http(api.url, api.token, mode) as client:
        asking = client.call_tool("ask", QUESTION | {"context": context}, None, on_progress)
        result = await api.answered(asking)
        again = await client.call_tool("ask", QUESTION | {"context": context})
    answer = result.structured_content
    assert again.structured_content["id"] == answer["id"]
    assert (result.is_error, answer["status"], answer["winner"]) == (False, "decided", "SQS")
    assert {(each["name"], each["place"]) for each in answer["evidence"]} == {("team.md", "line 2")}
    assert json.loads(result.content[0].text) == answer
    assert [progress for progress, _ in told] == list(range(1, len(told) + 1))
    assert any("Its committee is sitting. So far" in message for _, message in told)


async def test_a_slow_decision_gives_an_id_to_poll_and_is_asked_once(api, impatient):
    async with over_http(api.url, api.token) as client:

        async def call(tool, arguments):
            return (await client.call_tool(tool, arguments)).structured_content

        first, again = await call("ask", QUESTION), await call("ask", QUESTION)
        assert (first["status"], again["id"]) == ("asked", first["id"])
        assert "`decision` tool" in first["message"]
        await api.decide()
        assert (await call("decision", {"id": first["url"].upper()}))["status"] == "decided"
        assert await api.asked() == 1

        assert (await call("ask", QUESTION))["id"] == first["id"]
        follow_up = await call("ask", {"question": "And at scale?", "follows": first["id"]})
        assert (await api.read(follow_up["id"]))["follows"] == first["id"]

        await pause(api.room.store.owner, None, timedelta(hours=1))
        assert "held" in (await call("decision", {"id": follow_up["id"]}))["message"]


async def test_a_path_in_the_context_is_only_text_and_the_seats_propose_missing_options(
    api, provider, tmp_path
):
    (private := tmp_path / "private.txt").write_text("The vault's code is 7391.")
    async with over_http(api.url, api.token) as client:
        by_name = {"question": "What now?", "files": [str(private)]}
        assert "'files'" in refused(await client.call_tool("ask", by_name))
        asking = {"question": "What now?", "options": None, "context": str(private)}
        answer = (await api.answered(client.call_tool("ask", asking))).structured_content
    prompts = " ".join(call.prompt for call in provider.calls)
    assert (str(private) in prompts, "7391." in prompts) == (True, False)
    assert answer["ranking"][0]["option"].startswith("Ask ")


async def test_bad_calls_get_their_cause_and_a_failed_decision_is_an_error(api, provider):
    async with over_http(api.url, api.token) as client:
        for tool, arguments, said in [
            ("ask", {}, "'question': Field required"),
            ("ask", {"question": " "}, "The question is empty"),
            ("ask", {"question": "x" * 2001}, "Shorten it to 2,000"),
            ("ask", {"question": "Tea?", "options": ["Tea"]}, "only one option"),
            ("ask", {"question": "Tea?", "options": "Tea, coffee"}, "'options'"),
            ("ask", {"question": "Tea?", "maxCostUsd": 900}, "The arguments are: question,"),
            ("decision", {"id": "nothing"}, "No decision that you may see"),
            ("think", {"text": ""}, "The thought is empty"),
            ("recall", {"query": "trees", "limit": 51}, "'limit'"),
        ]:
            assert said in refused(await client.call_tool(tool, arguments))
        with pytest.raises(MCPError, match=r"There are: ask, decision, think, recall\.$"):
            await client.call_tool("publish", {})
        assert await api.asked() == 0

        provider.script("scores", Raw({"error": {"message": "no"}}, 400))
        failed = await api.answered(client.call_tool("ask", QUESTION))
    assert "It could not be decided." in refused(failed)
    assert failed.structured_content["status"] == "failed"


async def test_a_thought_is_the_owners_and_its_verdict_is_recalled(api, store):
    async with over_http(api.url, api.token) as client:
        receipt = (await client.call_tool("think", {"text": "Plant a park"})).structured_content
        await api.room.pool(receipt["id"])
        await api.room.run_tick()
        (found,) = (await client.call_tool("recall", {"query": "park"})).structured_content[
            "thoughts"
        ]
    assert (found["id"], found["text"], "verdict" in found) == (receipt["id"], "Plant a park", True)
    assert (await store.events("thought.injected"))[0].payload["origin"] == "owner"


async def test_it_takes_a_current_token_and_neither_a_session_nor_another_sites_page(api, store):
    async with httpx2.AsyncClient(base_url=api.url, headers=ACCEPT, trust_env=False) as web:

        async def status(token=None, path="/mcp", **headers):
            bearer = {"Authorization": f"Bearer {token}"} if token else {}
            return (await web.post(path, json=LISTING, headers=bearer | headers)).status_code

        assert (await web.post("/mcp", json=LISTING)).headers["WWW-Authenticate"] == "Bearer"
        assert [await status(), await status("wrong"), await status(api.token)] == [401, 401, 200]
        assert await status(api.token, "/mcp/", Origin=api.url) == 200
        assert await status(api.token, Origin="http://other.test", Host="other.test") == 403
        old = api.token
        store.folders.secret(OWNER_SECRET, renew=True)
        assert await status(old) == 401
        await Console.by_link(store, web)
        assert (await web.get("/owner")).status_code == 200
        assert await status() == 401


async def test_a_key_pays_from_its_balance_and_sees_only_its_own(make_market, store, impatient):
    market = await make_market()
    payer, other = await market.payer(cents=500), await market.payer("auth0|other")
    key, others_key = [(await each.key())["Authorization"].split()[1] for each in (payer, other)]
    async with (
        served_market(market) as api,
        over_http(api.url, key) as paying,
        over_http(api.url, others_key) as penniless,
        over_http(api.url, api.token) as owner,
    ):
        asked = await asyncio.gather(
            *(c.call_tool("ask", QUESTION) for c in (paying, paying, owner))
        )
        bought, again, owners = ({"id": each.structured_content["id"]} for each in asked)
        assert bought == again != owners
        assert await payer.balance() == 4_000_000
        assert "your balance is" in refused(await penniless.call_tool("ask", QUESTION))
        assert not (await paying.call_tool("decision", bought)).is_error
        assert "No decision" in refused(await penniless.call_tool("decision", bought))
        assert "No decision" in refused(await paying.call_tool("decision", owners))
        receipt = (await paying.call_tool("think", {"text": "Plant a park"})).structured_content
    assert (await store.events("thought.injected"))[0].payload["origin"] == "visitor"
    assert receipt["id"] in json.dumps(await payer.export())


@pytest.mark.slow
def test_the_api_starts_without_the_sdk():
    check = "import sys, workers.api; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
