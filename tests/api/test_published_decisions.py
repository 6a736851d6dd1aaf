import re

import pytest

from domains.decisions.service import publish
from substrate.settings.folders import OWNER_SECRET
from tests.support.console import BROWSER, Console, words
from tests.support.provider import usual_reply
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings

FILE, SALARY, UNPUBLISHED = "layoffs.md", "Ottoline earns 91234", "Shall we sack Zebedee?"
NOTES = f"{SALARY}. " * 317
OPTIONS = ["Kafka", "SQS"]


def quoting_the_notes(call):
    said = SALARY if SALARY in call.prompt else "Nothing private."
    reply = usual_reply(call)
    spoken = reply.keys() & {"text", "rationale", "why", "risks", "change", "against"}
    return reply | dict.fromkeys(spoken, said)


@pytest.fixture
async def room(store, provider, visit):
    for purpose in ("remark", "scores", "advice", "challenge"):
        provider.script(purpose, quoting_the_notes)
    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 3})
    ) as made:
        yield made


@pytest.fixture
async def decision(room):
    context = [{"name": FILE, "text": NOTES}]
    return await room.decide("Which queue?", options=OPTIONS, context=context)


async def everything_public(client, ids):
    """Each GET route in the API's description, and each page that a link leads to from there."""
    paths = (await client.get("/openapi.json")).json()["paths"]
    routes = [path for path, methods in paths.items() if "get" in methods]
    waiting = {re.sub(r"\{\w+\}", each, path) for path in routes for each in ids}
    waiting |= {f"/d/{each}{end}" for each in ids for end in ("", "/publish", "/report.html")}
    waiting |= {
        "/",
        "/decisions",
        "/v1/events?limit=1000",
        "/journal?q=ottoline",
        "/v1/decisions?q=zebedee",
    }
    seen = {}
    while waiting:
        response = await client.get(path := waiting.pop(), headers=BROWSER)
        assert response.status_code < 500 or path == "/healthz", path
        seen[path] = response.text
        waiting |= set(re.findall(r'href="(/[^"#?]*)"', response.text)) - seen.keys()
    return seen


async def test_no_route_or_page_has_a_private_word(room, decision, store, visit):
    private = await room.decide(UNPUBLISHED, options=OPTIONS)
    await publish(store.owner, decision["id"], "")
    seen = await everything_public(visit(), [decision["id"], private["id"], "amygdala"])
    for path in ("/journal", "/decisions", "/v1/decisions", f"/d/{decision['id']}/report.md"):
        assert "Which queue?" in seen[path]
    sizes = f"{len(NOTES) - 1:,}", f":{len(NOTES) - 1},", f":{len(NOTES)},", f"{len(NOTES):,}"
    for planted in (FILE, SALARY, UNPUBLISHED, *sizes):
        assert [path for path, text in seen.items() if planted in text] == [], planted
    readable = await store.sql(
        "SELECT table_name FROM information_schema.table_privileges "
        "WHERE privilege_type = 'SELECT' AND table_schema = 'public'",
        "api",
    )
    rows = [await store.sql(f"TABLE {name}", "api") for (name,) in readable]
    assert not re.search(f"{FILE}|{SALARY}|{UNPUBLISHED[:-1]}", str(rows))


async def test_the_owner_sees_what_will_be_public_and_adds_the_words_only_on_purpose(
    decision, store, visit
):
    console, page = await Console.by_link(store, visit()), f"/d/{decision['id']}"
    token = {"Authorization": f"Bearer {store.folders.secret(OWNER_SECRET)}"}
    route, public = f"/v1/decisions/{decision['id']}", visit()
    for with_words in (None, True):
        query = {"words": True} if with_words else {}
        shown = words(await console.client.get(f"{page}/publish", params=query))
        assert (SALARY in shown, FILE in shown) == (bool(with_words), False)
        preview = (await public.get(f"{route}/preview", params=query, headers=token)).json()
        assert SALARY not in (await public.get(route)).text
        await public.post(f"{route}/publish", params=query, headers=token)
        assert (await public.get(route)).json() == preview
    assert preview["ranking"] == decision["ranking"]
    assert SALARY in words(await public.get(page))


async def test_older_decisions_are_reached_by_paging_and_by_search(store, visit):
    token = {"Authorization": f"Bearer {store.folders.secret(OWNER_SECRET)}"}
    client = visit()
    for number in range(23):
        asked = {"question": f"Question {number}?", "options": [f"Way{number}x", "100% none"]}
        await client.post("/v1/decisions", json=asked, headers=token)

    async def listed(**query):
        page = (await client.get("/v1/decisions", params=query, headers=token)).json()
        return [each["question"] for each in page["decisions"]], page.get("nextBefore")

    newest, older = await listed()
    assert len(newest) == 20
    assert await listed(before=older) == (["Question 2?", "Question 1?", "Question 0?"], None)
    assert (await listed(q="WAY1X question"), await listed(q="_%")) == (
        (["Question 1?"], None),
        ([], None),
    )
    console = await Console.by_link(store, client)
    assert "Question 0?" in await console.read("/decisions", before=older)
    assert "Question 0?" in await console.read("/decisions", q="way0x")
