"""The live socket and the server under it, on a real port, with a standard client."""

import asyncio
import json
import secrets
import socket
from itertools import pairwise

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus
from websockets.extensions.permessage_deflate import ClientPerMessageDeflateFactory

from api import server
from api.live.feed import DIFF_SECONDS
from api.live.hub import DIFFS_KEPT, Hub, merge_patch
from tests.support.visits import patched, served

objects = st.recursive(
    st.integers(0, 2) | st.lists(st.integers(0, 1), max_size=2),
    lambda inner: st.dictionaries(st.sampled_from("abc"), inner),
).map(lambda value: {"state": value})


@given(objects, objects)
def test_a_patch_turns_one_state_into_the_next(old, new):
    assert patched(old, merge_patch(old, new)) == new


def observer(port, query="", **options):
    return connect(
        f"ws://127.0.0.1:{port}/v1/live{query}", proxy=None, open_timeout=None, **options
    )


async def frame(client):
    return json.loads(await client.recv())


async def until_told(client, words):
    frames = [await frame(client)]
    while words not in json.dumps(frames[-1]):
        frames.append(await frame(client))
    return frames


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": None},
        {"extensions": [ClientPerMessageDeflateFactory(server_max_window_bits=9)]},
    ],
)
async def test_a_snapshot_and_its_diffs_give_the_current_state(visit, store, options):
    async with served(store) as (_, port), observer(port, **options) as client:
        snapshot = await frame(client)
        for number in range(30):
            thought = await store.pool(f"Idea {number}")
        diffs = await until_told(client, "Idea 29")
        state = snapshot["state"]
        for diff in diffs:
            state = patched(state, diff["patch"])
        async with observer(port) as late:
            current = await frame(late)
        for _ in range(current["seq"] - diffs[-1]["seq"]):
            state = patched(state, (await frame(client))["patch"])
    assert [each["seq"] - snapshot["seq"] for each in diffs] == list(range(1, len(diffs) + 1))
    assert state == current["state"]
    assert state["thoughts"][thought]["status"] == "pooled"
    assert all(f"Idea {number}" in json.dumps(diffs) for number in range(30))


async def test_however_many_ask_diffs_are_spaced(visit, store, monkeypatch):
    published = []
    monkeypatch.setattr(
        Hub, "publish", lambda *_: published.append(asyncio.get_running_loop().time())
    )
    async with served(store) as (world, _):
        while len(published) < 4:
            await asyncio.gather(
                store.submit(secrets.token_hex()), *(world.feed.current() for _ in range(5))
            )
    assert min(later - earlier for earlier, later in pairwise(published)) >= DIFF_SECONDS


async def test_a_client_resumes_where_it_left_off_or_starts_afresh(visit, store):
    async with served(store) as (world, port):
        async with observer(port) as client:
            left = await frame(client)
        await store.pool("While it was away")
        await asyncio.sleep(DIFF_SECONDS)
        resume = f"?stream={left['stream']}&after={left['seq']}"

        async def first_frame(query):
            async with observer(port, query) as client:
                return await frame(client)

        missed = await first_frame(resume)
        assert (missed["type"], missed["seq"]) == ("diff", left["seq"] + 1)
        assert "While it was away" in json.dumps(missed)
        for query in ("?stream=another&after=1", f"?stream={left['stream']}&after=999999"):
            assert (await first_frame(query))["type"] == "snapshot"
        for number in range(DIFFS_KEPT):
            world.feed.hub.publish({"number": number})
        assert (await first_frame(resume))["type"] == "snapshot"


async def test_a_viewer_that_never_reads_is_dropped_and_slows_nobody(visit, store):
    async with served(store) as (world, port), observer(port) as reader:
        hub = world.feed.hub
        small = socket.socket()
        small.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        small.connect(("127.0.0.1", port))
        deaf = await observer(port, sock=small)
        deaf.transport.pause_reading()
        seq, sent_bytes = (await frame(reader))["seq"], 0
        while hub.observers == 2:
            hub.publish({"noise": secrets.token_hex(8000)})
            sent_bytes += 8000
            while seq < hub.seq:
                seq += 1
                assert (await frame(reader))["seq"] == seq
            assert sent_bytes < 4 * server.BACKLOG_BYTES
        assert sent_bytes > server.BACKLOG_BYTES
        deaf.transport.abort()


async def test_a_viewer_that_falls_behind_and_catches_up_misses_nothing(visit, store):
    small = socket.socket()
    small.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    async with served(store) as (world, port):
        small.connect(("127.0.0.1", port))
        async with observer(port, sock=small, compression=None) as client:
            await frame(client)
            # More than the kernel takes, so that a frame is cut and the later ones queue.
            sent = [secrets.token_hex(server.BACKLOG_BYTES // 32) for _ in range(18)]
            for noise in sent:
                world.feed.hub.publish({"noise": noise})
            patches = [each["patch"] for each in await until_told(client, sent[-1])]
    assert [patch["noise"] for patch in patches if patch.get("noise")] == sent


async def test_past_the_limit_newcomers_poll_a_cacheable_snapshot(visit, store):
    async with (
        served(store, observatory={"observers": 1}) as (_, port),
        observer(port) as first,
        httpx2.AsyncClient(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http,
    ):
        snapshot = await frame(first)
        async with observer(port) as second:
            crowded = await frame(second)
            await second.wait_closed()
        assert (crowded["type"], crowded["seconds"], second.close_code) == ("crowded", 1, 1013)
        polled = await http.get(crowded["poll"])
        assert polled.json() == snapshot
        assert polled.headers["cache-control"] == "public, max-age=1"
        unchanged = {"If-None-Match": polled.headers["etag"]}
        assert (await http.get(crowded["poll"], headers=unchanged)).status_code == 304
        await store.pool("Plant a park")
        await until_told(first, "Plant a park")
        assert "Plant a park" in (await http.get(crowded["poll"], headers=unchanged)).text


async def test_sockets_count_toward_an_addresss_connections(visit, store):
    one_each = {"connections_per_address": 1}
    async with served(store, observatory=one_each) as (_, port), observer(port):
        with pytest.raises(InvalidStatus, match="429"):
            await observer(port)


async def test_a_client_may_not_send_more_than_a_little(visit, store):
    async with served(store) as (_, port), observer(port) as client:
        await client.send("x" * 2000)
        await client.wait_closed()
    assert client.close_code == 1009


@pytest.mark.parametrize(
    ("sent", "answer"),
    [
        (b"POST /v1/thoughts HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n", b"HTTP/1.1 413"),
        (b"GET / HTTP/1.1\r\nX: " + b"x" * 40_000, b"HTTP/1.1 431"),
        (b"GET / HTTP/1.1\r\nX: never finished", b""),
        (b"", b""),
    ],
    ids=["body", "head", "slow", "silent"],
)
async def test_a_request_past_a_limit_is_refused_unread(visit, store, monkeypatch, sent, answer):
    if not answer:
        monkeypatch.setattr(server, "HEAD_SECONDS", 0.1)
    async with served(store) as (_, port):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(sent)
        assert (await reader.read())[:12] == answer
        writer.close()
