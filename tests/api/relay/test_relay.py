"""A relay's visitors, through a real gate and api."""

import asyncio
import json
import re
import time

import grpc
import pytest
from websockets.asyncio.client import connect

from api.relay.cache import PAGES_AT_ONCE, PageCache
from contract.relay import Place, public_target
from domains.privacy.service import redact
from human42.cli.checks.relays import check_relays
from substrate.gate import protocol
from substrate.settings.folders import OWNER_SECRET
from tests.support.callers import soon
from tests.support.relays import relayed
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings
from tests.support.visits import patched, send

WORDS = "Ottoline lives at number nine"
slow = pytest.mark.slow


@pytest.fixture
async def thought(store):
    await store.found()
    return await store.pool(WORDS)


def observer(port, query=""):
    return connect(f"ws://127.0.0.1:{port}/v1/live{query}", proxy=None)


async def follow_until(socket, state, check):
    async with asyncio.timeout(60):
        while not check(state):
            state = patched(state, json.loads(await socket.recv())["patch"])
    return state


async def snapshot(world):
    return (await world.visitor.get("/v1/snapshot")).json()


async def refusal(channel, method, body):
    with pytest.raises(grpc.aio.AioRpcError) as caught:
        await channel.unary_unary(method)(body, wait_for_ready=True)
    return caught.value.code()


@pytest.mark.parametrize(
    ("path", "query", "target"),
    [
        ("/", "utm=1&reword=abc", "/"),
        ("/journal", "x=1&q=a+b%26c&before=1&before=2", "/journal?before=2&q=a+b%26c"),
        ("/journal", "q=" + "a" * 3000, None),
        ("/static/../owner", "", None),
        ("/t/%2e%2e", "", None),
        ("/t/abc\n", "", None),
        ("/t/abc/spend", "", None),
        ("/d/abc/sources/0", "", None),
        ("//", "", None),
    ],
)
def test_a_public_page_has_one_spelling_and_nothing_else_has_any(path, query, target):
    assert public_target(path, query) == target


async def test_it_serves_the_feed_and_the_pages_with_headers_for_a_cdn(store, thought):
    options = {"public_url": "https://watch.example"}
    async with relayed(store, options) as world, observer(world.port) as socket:
        state = json.loads(await socket.recv())["state"]
        later = await store.pool("A later idea")
        state = await follow_until(socket, state, lambda s: "text" in s["thoughts"].get(later, ()))
        assert state["thoughts"][thought]["text"] == WORDS
        assert "outage" not in state["world"]
        for path in ("/", f"/t/{thought}", "/static/feed.js", "/renderer/stock", "/v1/snapshot"):
            answer = await world.visitor.get(path)
            assert answer.status_code == 200, path
            assert re.match(r"public, max-age=(1|5|60)\b", answer.headers["cache-control"])
            assert answer.headers["vary"] == "Accept-Encoding"
            assert "set-cookie" not in answer.headers
        page = await world.visitor.get(f"/t/{thought}")
        assert WORDS in page.text
        assert f'data-share="https://watch.example/t/{thought}"' in page.text
        for path in ("/", "/static/feed.js"):
            tag = {"if-none-match": (await world.visitor.get(path)).headers["etag"]}
            assert (await world.visitor.get(path, headers=tag)).status_code == 304
        frames = [await each.get("/renderer/stock") for each in (world.visitor, world.at_home)]
        assert len({(f.text, f.headers["content-security-policy"]) for f in frames}) == 1
        world.authority.issue("silent", "relay")
        checks = check_relays(world.authority, store.owner, "http://127.0.0.1:8042")
        assert [each.result async for each in checks] == ["ok", "failed", "note"]


async def test_a_relay_can_read_only_what_a_stranger_can(store, thought, provider):
    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 3})
    ) as room:
        private = await room.decide("Shall we sack Zebedee?")
    owners = {"authorization": f"Bearer {store.folders.secret(OWNER_SECRET)}"}
    async with relayed(store) as world, world.channel() as channel:
        hidden = (await send(world.at_home, "Not yet moderated")).json()["id"]
        theirs = owners | {"cookie": f"visitor={world.at_home.cookies['visitor']}"}
        for path, words in ((f"/d/{private['id']}", "Zebedee"), (f"/t/{hidden}", "Not yet mod")):
            assert words in (await world.at_home.get(path, headers=theirs)).text
            assert words not in (await world.visitor.get(path, headers=theirs)).text
            assert not {b"cookie", b"authorization"} & dict(world.asked[-1]["headers"]).keys()
        before = len(world.asked)
        for target in (
            *("/owner", "/account", "/yours", "/v1/decisions", f"/?reword={hidden}"),
            *("/static/../owner", "/static/%2e%2e/owner", "/t/a#b", "owner", ""),
        ):
            code = await refusal(channel, protocol.GET_PAGE, target.encode())
            assert code == grpc.StatusCode.PERMISSION_DENIED, target
        assert len(world.asked) == before
        sent_on = await world.visitor.get("/owner/spend?days=7")
        assert sent_on.headers["location"] == f"{world.at_home.base_url}/owner/spend?days=7"
        async with world.channel("worker", "runner") as runners:
            for caller, method, body in (
                (runners, protocol.GET_PAGE, b"/"),
                (runners, protocol.FOLLOW_FEED, Place().model_dump_json().encode()),
                (channel, protocol.PULL_JOB, b"{}"),
                (channel, protocol.FOLLOW_FEED, b"nonsense"),
            ):
                assert await refusal(caller, method, body) == grpc.StatusCode.PERMISSION_DENIED


async def test_a_redaction_reaches_its_picture_its_diffs_and_its_pages(store):
    await store.found()
    async with relayed(store) as world, observer(world.port) as socket:
        first, thought = json.loads(await socket.recv()), await store.pool(WORDS)
        at_home = (await world.at_home.get("/v1/snapshot")).json()
        state = await follow_until(socket, first["state"], lambda s: WORDS in json.dumps(s))
        paths = ("/", f"/t/{thought}", "/journal", "/v1/snapshot")
        assert all([WORDS in (await world.visitor.get(path)).text for path in paths])
        await redact(store.owner, store.folders, thought)
        await follow_until(socket, state, lambda s: WORDS not in json.dumps(s))
        for path in paths:
            answer = await world.visitor.get(path)
            assert (answer.status_code, WORDS in answer.text) == (200, False), path
        for port, start in ((world.port, first), (world.api_port, at_home)):
            async with observer(port, f"?stream={start['stream']}&after=1") as resumed:
                assert json.loads(await resumed.recv())["type"] == "snapshot"


@slow
async def test_a_page_that_was_on_its_way_during_a_redaction_is_not_kept(store, thought):
    async with relayed(store) as world:
        fetch, picture = world.relay.link.fetch, world.relay.picture

        async def overtaken(target):
            fetched, world.relay.link.fetch = await fetch(target), fetch
            await redact(store.owner, store.folders, thought)
            await world.until(lambda: picture.erasure)
            return fetched

        world.relay.link.fetch = overtaken
        page = await world.visitor.get(f"/t/{thought}")
    assert (page.status_code, WORDS in page.text) == (200, False)


@slow
@pytest.mark.parametrize("part", ["api", "gate"])
async def test_through_an_absence_it_says_its_age_and_then_hears_of_redactions(
    store, thought, part
):
    async with relayed(store, with_upkeep=True) as world:
        await world.until(lambda: any(s["path"] == "/static/view.js" for s in world.asked))
        await world.visitor.get(page := f"/t/{thought}")
        await world.stop(part)
        world.skipped = 600
        world.relay.picture.show()
        outage = (await snapshot(world))["state"]["world"]["outage"]
        assert (outage["missing"], outage["ageSeconds"] >= 600) == (part, True)
        for path in ("/", page):
            served = (await world.visitor.get(path)).text
            assert WORDS in served
            assert re.search(r"What you see is about 1\d minutes old", served)
        for path in ("/static/feed.js", "/renderer/stock"):
            assert (await world.visitor.get(path)).status_code == 200
        assert (await world.visitor.get("/healthz")).json()["status"] == "degraded"
        assert (await world.visitor.get("/agents")).status_code == 503

        await redact(store.owner, store.folders, thought)
        world.relay.link.fetch = lambda target: asyncio.sleep(0)
        await world.start(part)
        await world.in_touch()
        assert "outage" not in (await snapshot(world))["state"]["world"]
        for path in ("/", page, "/v1/snapshot"):
            assert WORDS not in (await world.visitor.get(path)).text


@slow
async def test_it_says_how_long_the_engine_has_been_away(store, thought):
    await store.wake()
    await store.sql("UPDATE presence SET seen_at = now() - interval '2 hours'")
    async with relayed(store) as world:
        outage = (await snapshot(world))["state"]["world"]["outage"]
        assert (outage["missing"], outage["ageSeconds"] // 3600) == ("engine", 2)
        page = (await world.visitor.get(f"/t/{thought}")).text
        assert (WORDS in page, "about 2 hours old" in page) == (True, True)
        await store.wake()
        await world.until(lambda: not world.relay.picture.outage)


@slow
@pytest.mark.parametrize("cause", ["silence", "revocation"])
async def test_words_are_dropped_when_no_redaction_could_reach_them(store, cause):
    await store.found()
    async with relayed(store) as world, observer(world.port) as socket:
        first, thought = json.loads(await socket.recv()), await store.pool(WORDS)
        state = await follow_until(socket, first["state"], lambda s: WORDS in json.dumps(s))
        assert WORDS in (await world.visitor.get(f"/t/{thought}")).text
        if cause == "silence":
            await world.stop("gate")
            world.skipped = world.settings.relays.keep_seconds
        else:
            world.authority.revoke("edge")
        state = await follow_until(socket, state, lambda s: not s["thoughts"])
        assert "held back" in state["world"]["outage"]["notice"]
        assert (await world.visitor.get(f"/t/{thought}")).status_code == 503
        async with observer(world.port, f"?stream={first['stream']}&after=1") as resumed:
            assert json.loads(await resumed.recv())["type"] == "snapshot"
        if cause == "silence":
            await world.start("gate")
            await follow_until(socket, state, lambda s: WORDS in json.dumps(s))


@slow
async def test_no_crowd_raises_the_load_at_home_past_its_rate(store, thought):
    async with relayed(store, relays={"pages_per_second": 1}) as world:
        now = time.monotonic()
        world.relay.picture.clock = lambda: now

        async def crowd(paths):
            world.asked.clear()
            answers = await asyncio.gather(*map(world.visitor.get, paths))
            return {each.status_code for each in answers}, len(world.asked)

        assert await crowd(f"/t/{thought}?utm={n}" for n in range(40)) == ({200}, 1)
        assert await crowd(f"/missing-{n}" for n in range(20)) == ({404}, 0)
        began = time.monotonic()
        statuses, asked = await crowd(f"/t/missing{n}" for n in range(150))
        assert statuses == {404, 503}
        assert asked <= PAGES_AT_ONCE + time.monotonic() - began
        assert await crowd(["/"] * 10) == ({200}, 1)


@slow
async def test_the_gate_holds_a_relay_to_the_rate_itself(store, thought, monkeypatch):
    monkeypatch.setattr("api.relay.gate_service._PAGES_AT_ONCE", 3)
    monkeypatch.setattr("api.relay.gate_service._UPKEEP_PER_SECOND", -1)
    async with relayed(store, relays={"pages_per_second": 1}) as world:
        fetched = [await world.relay.link.fetch("/terms") for _ in range(5)]
    assert [bool(each) for each in fetched] == [True, True, True, False, False]


@slow
async def test_the_cache_is_bounded_and_keeps_the_front_page(store, thought):
    async with relayed(store) as world:
        pages = PageCache(world.relay.picture, world.relay.link, None, most_bytes=60_000)
        targets = ["/", *(f"/t/missing{n}" for n in range(25))]
        assert sum([(await pages.get(each)).size_bytes for each in targets]) > 100_000
        await world.stop("gate")
        kept = [bool(await pages.get(each)) for each in targets]
    assert pages.size_bytes <= 60_000
    assert (kept[0], kept[1], kept[-1]) == (True, False, True)


@slow
async def test_it_follows_a_crowded_api_under_a_root_path(store, thought):
    observatory = {"observers": 0, "public_url": "https://example.org/mind"}
    async with relayed(store, observatory=observatory) as world:
        later = await store.pool("A later idea")

        async def shown():
            return later in (await world.visitor.get("/mind/v1/snapshot")).text

        await soon(shown)
        assert 'href="/mind/static/site.css"' in (await world.visitor.get("/mind/")).text
        sent_on = await world.visitor.post("/mind/", data={"text": "Hello"})
        assert sent_on.headers["location"] == "https://example.org/mind/?relayed"


async def test_a_form_is_sent_from_home_with_its_words_or_else_given_back(store, thought):
    typed = {"text": "<b>Plant</b> a hedge"}
    quoted, elsewhere = "&lt;b&gt;Plant&lt;/b&gt; a hedge", {"sec-fetch-site": "cross-site"}
    async with relayed(store) as world:
        front = await world.visitor.get("/")
        assert 'name="once"' not in front.text
        assert f"'self' {world.at_home.base_url}" in front.headers["content-security-policy"]
        offer = await world.visitor.post("/", data=typed, headers=elsewhere, follow_redirects=True)
        assert (offer.status_code, offer.url.port) == (200, world.api_port)
        assert f"{quoted}</textarea>" in offer.text
        assert "Nothing has been sent yet" in offer.text
        assert "set-cookie" not in offer.headers
        fix = {"fix": typed["text"]}
        offer = await world.visitor.post(
            "/suggest", data=fix, headers=elsewhere, follow_redirects=True
        )
        assert (offer.status_code, f"{quoted}</textarea>" in offer.text) == (200, True)
        assert "frame-src 'self'" in offer.headers["content-security-policy"]
        assert len(await store.sql("SELECT * FROM receipts")) == 1
        refused = await world.at_home.post(
            f"/t/{thought}/dismiss?relayed", data=typed, headers=elsewhere
        )
        assert refused.status_code == 403
        await world.stop("api")
        back = await world.visitor.post("/", data=typed)
        assert (back.status_code, back.headers["cache-control"]) == (503, "no-store")
        assert f"{quoted}</textarea>" in back.text
        assert 'method="post" action="/"' in back.text


@slow
async def test_one_address_cannot_use_up_the_pages_of_all(store, thought):
    async with relayed(store, relays={"pages_per_second": 1}) as world:
        pages = world.relay.pages
        flood = [await pages.get(f"/t/missing{n}", "one") for n in range(2 * PAGES_AT_ONCE)]
        assert not all(flood)
        assert await pages.get(f"/t/{thought}", "another")
