"""An editor, an OpenAI client and a shell pipe, against a whole world."""

import asyncio
import subprocess

import httpx2
import openai
import pytest

from tests.support.callers import favouring
from tests.support.mcp_clients import over_stdio
from tests.support.provider import Gate

pytestmark = pytest.mark.slow

PRIVATE = "Should we buy the lighthouse?"


def asked(world):
    return len(world.events(type="decision.asked"))


async def test_the_sdk_retries_through_the_apis_death_and_pays_once(world, shared_provider):
    shared_provider.script("scores", gate := Gate(0, favouring("Yes")))
    before = asked(world)
    async with openai.AsyncOpenAI(
        base_url=f"{world.address.url}/v1",
        api_key=world.command("token")["token"],
        http_client=httpx2.AsyncClient(trust_env=False),
        max_retries=10,
    ) as client:
        asking = asyncio.create_task(
            client.chat.completions.create(
                model="human42",
                messages=[{"role": "user", "content": PRIVATE}],
                extra_body={"options": ["Yes", "No"]},
            )
        )
        assert await asyncio.to_thread(gate.holding.wait, 120)
        world.process("api").kill()
        gate.open()
        reply = await asking
    assert (reply.decision["winner"], asked(world) - before) == ("Yes", 1)


async def test_an_editor_gets_a_decision_and_the_logs_get_none_of_its_words(world, shared_provider):
    shared_provider.script("scores", favouring("No"))
    async with over_stdio(world.home) as client:
        (ask, *_) = (await client.list_tools()).tools
        result = await client.call_tool("ask", {"question": PRIVATE, "options": ["Yes", "No"]})
    assert "files" not in ask.input_schema["properties"]
    assert result.structured_content["winner"] == "No"
    headers = {
        "Authorization": f"Bearer {world.command('token')['token']}",
        "Accept": "application/json, text/event-stream",
    }
    for malformed in (
        {"method": [PRIVATE]},
        {"method": "tools/call", "params": {"name": [PRIVATE]}},
    ):
        body = {"jsonrpc": "2.0", "id": 1} | malformed
        assert '"error"' in world.http.post("/mcp", json=body, headers=headers).text
    checks = {each["name"]: each["result"] for each in world.command("doctor")["checks"]}
    assert (checks["mcp"], checks["openai"]) == ("ok", "ok")
    assert "lighthouse" not in world.logs()


def test_a_diff_is_checked_in_a_pipe(world, shared_provider, tmp_path):
    shared_provider.script("scores", favouring("No"))
    script = f"""
        git init -q . && echo 'charge(once)' > pay.py && git add pay.py
        echo 'charge(twice)' > pay.py
        git diff | {world.program} ask "Is this safe to merge?" --context - --expect Yes
    """
    done = subprocess.run(["sh", "-c", script], env=world.environment, cwd=tmp_path)
    assert done.returncode == 3
    assert any("+charge(twice)" in call.prompt for call in shared_provider.calls)
