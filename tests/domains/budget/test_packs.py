"""A packed call is read, charged, sealed, erased and restored just as it was before."""

import asyncio
import zipfile
from datetime import timedelta

import pytest
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from contract.text import Untrusted
from domains.budget import packs
from domains.budget.calls import purse_calls
from domains.decisions.tokens import read_tokens
from domains.operations.calls import read_calls
from domains.privacy.service import redact
from domains.research.bundle.writing import write_bundle
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer
from tests.support.brokers import PAID, moderate
from tests.support.packs import PACK, debated, every_call, pack_every_call, repeating_world
from tests.support.provider import Raw, vote
from tests.support.snapshots import contents, restored, snapshot_writer, tables_that_say

NAME = "Ottoline"


@pytest.fixture
async def stepped(store, provider):
    async with repeating_world(store, provider, NAME) as made:
        yield made


async def test_every_reader_finds_what_it_found_before(store, stepped, tmp_path):
    thought = await debated(stepped, "Plant a \\n park\n\nof “oaks” 🌳 \\")
    decision = (await stepped.decide("Which?", options=["Tea", "Coffee"]))["id"]
    one_call = min(await every_call(store))

    async def everything():
        async with store.owner.snapshot() as connection:
            shown = [
                await read_calls(connection, store.folders.archive, each)
                for each in (thought, decision, one_call)
            ]
            tokens = await read_tokens(connection, decision)
            await write_bundle(
                connection, store.folders.archive, tmp_path / "bundle.zip", None, None
            )
        async with store.broker.snapshot() as connection:
            answered = await purse_calls(connection, decision)
        with zipfile.ZipFile(tmp_path / "bundle.zip") as bundle:
            log = bundle.read("log.jsonl")
        assert all((*tokens, answered, log.count(b'"request"') == 7))
        by_id = [{call.id: call for call in calls} for calls in shown]
        return await every_call(store), by_id, tokens, sorted(map(repr, answered)), log

    before = await everything()
    await snapshot_writer(store).ship()
    await pack_every_call(store)
    assert await everything() == before
    assert len((await snapshot_writer(store).ship()).manifest.pieces) == 2
    _, url, _ = await restored(store)
    assert await contents(url) == await contents(store.admin_url)


async def test_a_packed_call_is_not_paid_for_again_and_still_empties_its_purse(
    store, provider, make_broker
):
    provider.script("moderation", Raw({"choices": [{"message": {"content": '{"class": "none"}'}}]}))
    broker = await make_broker(**PAID)

    async def from_the_purse(key):
        context = CallContext(key, "moderator", "decisions", purse="purse", purse_micros=400_000)
        return await broker.moderate(context, Untrusted("Plant a park"))

    answer = await from_the_purse("first")
    await pack_every_call(store)
    assert await from_the_purse("first") == answer
    with pytest.raises(NoAnswer, match="no_budget"):
        await from_the_purse("second")
    assert len(provider.calls) == 1


async def test_only_full_packs_are_made_and_only_of_old_calls_that_are_done_with(
    store, clock, stepped, monkeypatch
):
    monkeypatch.setattr(packs, "_PACK_CALLS", 2)
    await debated(stepped, "Plant a park")
    for key in "abcd":
        await moderate(stepped.broker, key)
    await store.sql("UPDATE calls SET logged = false WHERE key = 'a'")
    assert await packs.pack_old_calls(store.broker) == 0
    assert len(await store.sql("TABLE sealed_votes")) == 3
    clock.advance(days=1, seconds=1)
    await moderate(stepped.broker, "e")
    assert await packs.pack_old_calls(store.broker) == 4
    assert await store.sql("TABLE sealed_votes") == []
    left = await store.sql("SELECT key FROM calls WHERE tick IS NULL ORDER BY key")
    assert (left, len(await store.sql("TABLE calls"))) == ([("a",), ("e",)], 2 + 6)
    assert await packs.pack_old_calls(store.broker, timedelta(days=-1)) == 0
    assert await store.sql(PACK, "broker", calls=100, bytes=1) == [(1,)]


async def test_a_pack_that_would_lose_anything_is_not_made(store, make_broker):
    await moderate(await make_broker())
    with pytest.raises(DBAPIError, match="does not give back"):
        await store.sql(
            "DO $$ BEGIN ALTER TABLE calls ADD newer text DEFAULT 'unknown to the packs'; "
            "PERFORM pack_calls('infinity', 1, 1, 0); END $$"
        )
    assert (len(await store.sql("TABLE calls")), await store.sql("TABLE call_packs")) == (1, [])


async def test_the_votes_of_a_void_ballot_stay_sealed_in_a_pack(store, provider, stepped):
    provider.script("vote", vote(-7, "Because of the marzipan"))
    thought = await store.pool("Plant a park")
    seats = await stepped.convene()
    await stepped.seat_steps.vote(seats[0])
    await stepped.close(seats)
    await pack_every_call(store)
    await packs.pack_old_calls(store.broker, timedelta(days=-1))
    assert await tables_that_say(store.admin_url, "marzipan") == {"call_packs", "sealed_votes"}
    async with store.owner.snapshot() as connection:
        assert [
            (call.sealed, call.reply)
            for call in await read_calls(connection, store.folders.archive, thought)
        ] == [(True, None)]
    assert await store.sql("TABLE shareable_calls", "owner") == []
    for role in ("engine", "api", "owner", "gate"):
        for statement in (
            *(f"TABLE {name}" for name in ("call_packs", "packed_calls", "all_calls")),
            "SELECT pack_calls(now(), 1, 1, 1)",
            "SELECT erase_in_pack('', '{}')",
            "SELECT erase_calls('', '{}')",
        ):
            with pytest.raises(DBAPIError, match="permission denied"):
                await store.sql(statement, role)


async def test_redaction_takes_from_the_packs_its_own_lines_and_no_others(store, stepped):
    secret = await debated(stepped, f"Give {NAME} a bench", recalls=True)
    reminded = await debated(stepped, "Plant a park", recalls=True)
    await moderate(stepped.broker)
    before = await every_call(store)
    await pack_every_call(store)
    assert "call_packs" in await tables_that_say(store.admin_url, NAME)

    done = await redact(store.owner, store.folders, secret)
    assert await tables_that_say(store.admin_url, NAME) == set()
    gone = [c for c in before.values() if c["thought"] == secret or c["tick"]]
    assert (done.calls, {call["thought"] for call in gone}) == (13, {secret, reminded})
    blank = {"request": "", "reply": None, "salt": ""}
    assert await every_call(store) == before | {call["id"]: call | blank for call in gone}


async def test_a_redaction_waits_for_a_pack_that_is_being_made(store, stepped):
    thought = await debated(stepped, f"Give {NAME} a bench")
    async with store.broker.transaction() as packing:
        assert await packing.scalar(text(PACK), {"calls": 7, "bytes": 10**7}) == 7
        redacting = asyncio.create_task(redact(store.owner, store.folders, thought))
        async with asyncio.timeout(60):
            while not await store.sql(
                "SELECT 1 FROM pg_locks JOIN pg_database ON oid = database "
                "WHERE locktype = 'advisory' AND NOT granted AND datname = current_database()"
            ):
                assert not redacting.done()
    assert (await redacting).calls == 7
    assert await tables_that_say(store.admin_url, NAME) == set()
