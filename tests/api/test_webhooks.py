import asyncio
import sys

import pytest
from sqlalchemy.exc import DBAPIError

from domains.sources import service
from tests.support.console import Console
from tests.support.outside import saved
from tests.support.sources import SIGNING_SECRET, run_round, signed
from tests.support.visits import failure

PARK = {"type": "idea.created", "data": {"text": "Plant a park"}}
PATH = "/v1/sources/hook"


@pytest.fixture
def hook(store):
    secret_file = saved(store.folders.home, "hook.key", SIGNING_SECRET)
    return {"name": "hook", "kind": "webhook", "secret_file": secret_file}


async def test_there_is_no_route_unless_a_webhook_is_listed(visit, hook):
    feed = {"name": "news", "kind": "feed", "url": "https://example.org"}
    for sources, path in (([], PATH), ([feed, hook], "/v1/sources/news")):
        client = visit(sources=sources)
        assert failure(await client.post(path, **signed(PARK))) == (404, "not_found")
        assert ("/v1/sources" in (await client.get("/openapi.json")).text) == bool(sources)


async def test_a_signed_delivery_is_taken_once_however_often_it_comes(store, visit, hook):
    client = visit(sources=[hook])
    repeats = [signed(PARK)] * 5 + [signed(PARK, "msg_2")]
    sent = await asyncio.gather(*(client.post(PATH, **each) for each in repeats))
    assert {(each.status_code, each.text) for each in sent} == {(202, '{"status":"accepted"}')}
    await client.post(PATH, **signed({"data": {"text": "Other words, same id"}}))
    assert await run_round(store, hook) == ["Plant a park"]
    assert (await store.sql("SELECT stage FROM thoughts"))[0].stage == "moderating"


async def test_a_sender_may_rotate_keys_and_keep_its_own_shape(store, visit, hook):
    hook |= {"text_field": "ticket.summary"}
    old, new = (signed({"ticket": {"summary": "Dig"}}, **key) for key in ({"key": b"old"}, {}))
    new["headers"]["webhook-signature"] = " ".join(
        each["headers"]["webhook-signature"] for each in (old, new)
    )
    await visit(sources=[hook]).post("/v1/sources/Hook", **new)
    assert await run_round(store, hook) == ["Dig"]


async def test_a_bad_delivery_gets_its_cause_and_is_not_kept(store, visit, hook):
    client = visit(sources=[hook])

    def with_header(name, value):
        return (good := signed(PARK)) | {"headers": good["headers"] | {name: value}}

    for delivery, status, said in (
        ({"json": PARK}, 401, "signature"),
        (signed(PARK, key=b"another"), 401, "signature"),
        (signed(PARK) | {"content": b'{"data": {"text": "Pave it"}}'}, 401, "signature"),
        (signed(PARK, age_seconds=400), 401, "five minutes"),
        (signed(PARK, age_seconds=-400), 401, "five minutes"),
        (with_header("webhook-id", "msg_2"), 401, "signature"),
        (with_header("webhook-timestamp", "nan"), 401, "signature"),
        (with_header("webhook-signature", b"\xff,,"), 401, "signature"),
        (signed(b"\xff"), 400, "not JSON"),
        (signed(b"[" * 30_000), 400, "not JSON"),
        (signed([]), 400, "no text at data.text"),
        (signed({"data": {"text": 5}}), 400, "no text at data.text"),
        (signed({"data": {"text": " \0"}}), 400, "empty"),
        (signed({"data": {"text": "x" * 40_000}}), 413, "32,768 bytes"),
    ):
        sent = await client.post(PATH, **delivery)
        assert (sent.status_code, said in sent.text) == (status, True), sent.text
    assert await store.sql("TABLE source_items") == []


async def test_a_full_queue_puts_off_only_a_new_delivery(store, visit, hook, monkeypatch):
    monkeypatch.setattr(service, "WAITING_MAX", 1)
    client, second = visit(sources=[hook]), signed({"data": {"text": "Dig a pond"}}, "msg_2")
    await client.post(PATH, **signed(PARK))
    refused = await client.post(PATH, **second)
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "3600")
    assert (await client.post(PATH, **signed(PARK))).status_code == 202
    await run_round(store, hook)
    await client.post(PATH, **second)
    assert await run_round(store, hook) == ["Plant a park", "Dig a pond"]


@pytest.mark.parametrize(
    ("written", "said"),
    [("whsec_c2hvcnQ=", "24 or more"), ("-" * 40, "base64"), (SIGNING_SECRET, "pip install")],
)
async def test_only_the_owner_learns_why_a_webhook_is_not_set_up(
    store, visit, hook, monkeypatch, written, said
):
    saved(store.folders.home, "hook.key", written)
    if written == SIGNING_SECRET:
        monkeypatch.setitem(sys.modules, "standardwebhooks", None)
    sent = await (client := visit(sources=[hook])).post(PATH, **signed(PARK))
    assert (failure(sent), said in sent.text) == ((503, "unavailable"), False)
    assert said in await (await Console.by_link(store, client)).read()


async def test_the_api_cannot_read_what_is_waiting(store):
    with pytest.raises(DBAPIError, match="permission denied"):
        await store.sql("SELECT body FROM source_items", "api")
