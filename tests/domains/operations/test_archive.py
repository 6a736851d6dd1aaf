"""What has left the database is still exported, shown, redacted, copied and restored."""

import asyncio
import shutil
import zipfile
from contextlib import nullcontext
from datetime import timedelta
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from domains.operations.calls import read_calls
from domains.operations.snapshots import archiving
from domains.operations.snapshots.archive_files import ArchiveDamaged
from domains.operations.snapshots.encryption import keep_own_key, new_key
from domains.operations.snapshots.places import Folder, fault_in
from domains.operations.tables import histories
from domains.privacy.service import redact
from domains.research.bundle.writing import write_bundle
from substrate.db.database import Database
from substrate.db.log import now
from tests.support.packs import (
    archive_every_pack,
    debated,
    every_call,
    files_that_say,
    pack_every_call,
    repeating_world,
)
from tests.support.provider import vote
from tests.support.record import RELEASES
from tests.support.snapshots import (
    archive_upkeep,
    contents,
    restored,
    snapshot_writer,
    tables_that_say,
)
from tests.support.task_driver import task_driver

NAME = "Ottoline"
TOMORROW = now() + timedelta(days=1)
WAITS_FOR_THE_LIST = "SELECT 1 FROM pg_locks WHERE relation = 'archives'::regclass AND NOT granted"


@pytest.fixture
async def stepped(store, provider):
    async with repeating_world(store, provider, NAME) as made:
        yield made


async def archived(store):
    await pack_every_call(store)
    await archive_every_pack(store)


async def keep_a_history(store, tick, kind="Tick"):
    (recorded,) = (RELEASES[0] / "histories").glob("*.tick-1.json.gz")
    run = {"workflow_id": f"tick-{tick}", "run_id": f"run-{tick}", "workflow_type": kind}
    rest = {"tick": tick, "started_at": now(), "closed_at": now(), "content": recorded.read_bytes()}
    async with store.engine.transaction() as connection:
        await connection.execute(histories.insert().values(run | rest))


async def exported(database, folders):
    async with database.snapshot() as connection:
        path = folders.home / "bundle.zip"
        manifest = await write_bundle(connection, folders.archive, path, None, None)
    with zipfile.ZipFile(path) as bundle:
        return bundle.read("log.jsonl"), bundle.read("histories.jsonl"), manifest.gaps


async def shown(store, subject):
    async with store.owner.snapshot() as connection:
        calls = await read_calls(connection, store.folders.archive, subject)
    return {call.id: call for call in calls}


def rot(file, *folders):
    for folder in folders:
        (folder / file.name).write_bytes(bytes(file.size_bytes))


def names_in(folder):
    return {path.name for path in folder.glob("*.archive.zip")}


async def test_a_bundle_and_the_calls_are_the_same_after_the_move_and_after_a_restore(
    store, stepped, clock, monkeypatch
):
    monkeypatch.setattr(archiving, "FILE_PACKS", 1)
    monkeypatch.setattr(archiving, "FILE_HISTORIES", 2)
    thoughts = [await debated(stepped, words) for words in ("Plant “oaks” 🌳 \\n\n", "Dig a pond")]
    await stepped.decide("Which?", options=["Tea", "Coffee"])
    await keep_a_history(store, 0, "Decision")
    for tick in (1, 2, 3):
        await keep_a_history(store, tick)
    calls = await every_call(store)
    subjects = [*thoughts, next(call["id"] for call in calls.values() if call["tick"])]
    bundle = await exported(store.owner, store.folders)
    views = [await shown(store, each) for each in subjects]
    assert (bundle[0].count(b'"request"'), bundle[1].count(b"\n")) == (14, 2)
    await pack_every_call(store)
    await snapshot_writer(store).ship()

    await archive_upkeep(store).run_round()
    assert names_in(store.folders.archive) == set()
    clock.advance(days=7, seconds=1)
    await archive_upkeep(store).run_round()
    assert await every_call(store) == {name: c for name, c in calls.items() if not c["tick"]}
    assert await store.sql("SELECT tick FROM histories WHERE content IS NULL ORDER BY 1") == [
        (1,),
        (2,),
    ]
    assert await exported(store.owner, store.folders) == bundle
    assert [await shown(store, each) for each in subjects] == views

    await snapshot_writer(store).ship("only_if_needed")
    told, url, folders = await restored(store)
    assert (told.pieces, told.not_restored) == (2, ())
    assert await contents(url) == await contents(store.admin_url)
    async with Database(url) as database:
        assert await exported(database, folders) == bundle


async def test_what_is_sealed_or_private_stays_in_the_database(store, provider, stepped):
    provider.script("vote", vote(-7, "Because of the marzipan"))
    await store.pool("Plant a park")
    seats = await stepped.convene()
    await stepped.seat_steps.vote(seats[0])
    await stepped.close(seats)
    await stepped.decide("Marzipan or more marzipan?", options=["Tea", "Coffee"])
    before = await every_call(store)
    await archived(store)
    assert await every_call(store) == before
    assert files_that_say(store.folders.archive, "marzipan") == set()


async def test_a_redaction_shows_at_once_and_then_leaves_every_file_and_copy(
    store, stepped, tmp_path
):
    other = await debated(stepped, "Dig a pond")
    secret = await debated(stepped, f"Give {NAME} a bench", recalls=True)
    reminded = await debated(stepped, "Plant a park", recalls=True)
    await archived(store)
    writer, others = snapshot_writer(store, folder="copy"), await shown(store, other)
    await writer.ship(also_to=tmp_path / "older")
    places = store.folders.archive, store.folders.snapshots, store.folders.home / "copy"
    assert all(files_that_say(place, NAME) for place in places)

    await redact(store.owner, store.folders, secret)
    assert NAME.encode() not in (await exported(store.owner, store.folders))[0]
    for thought in (secret, reminded):
        seats = [call for call in (await shown(store, thought)).values() if call.agent]
        assert [(call.prompt, call.reply) for call in seats] == [((), None)] * 6
    # The base that follows the redaction still lists the old files.
    await writer.ship()
    await archive_upkeep(store, writer).run_round()
    manifest = (await writer.ship()).manifest
    assert not any(files_that_say(place, NAME) for place in places)
    assert [names_in(place) for place in places] == [{file.name for file in manifest.archive}] * 3
    assert (len(manifest.pieces), await shown(store, other)) == (1, others)

    _, url, folders = await restored(store, tmp_path / "older", newer=[store.folders.snapshots])
    assert files_that_say(folders.archive, "Dig a pond")
    assert (files_that_say(folders.archive, NAME), await tables_that_say(url, NAME)) == (
        set(),
        set(),
    )


async def test_a_merged_framing_is_erased_from_the_calls_that_never_named_it(store, provider):
    framing = f"Think of {NAME} and of the old mill before you speak.\n"
    async with task_driver(store, provider, committee={"seats": 3, "rounds": 1}) as mind:
        old = (await mind.files())[path := "framings/conversation.md"]
        thought, _ = await mind.patched("Be mindful", old, framing, path)
        await mind.approve(thought)
        later = await store.pool("Plant a park")
        await mind.room.run_tick(rounds=1)
        await archived(store)
        assert files_that_say(store.folders.archive, NAME)
        await redact(store.owner, store.folders, thought)
    await snapshot_writer(store).ship()
    kept = {call.purpose for call in (await shown(store, later)).values() if call.prompt}
    assert ("vote" in kept, "remark" in kept) == (True, False)
    await archive_upkeep(store).run_round()
    assert files_that_say(store.folders.archive, NAME) == set()
    (base,) = (await snapshot_writer(store).ship()).manifest.pieces
    with zipfile.ZipFile(store.folders.snapshots / base.name) as piece:
        rows = b"".join(piece.read(name) for name in piece.namelist() if name.startswith("rows/"))
    assert (b"Plant a park" in rows, NAME.encode() in rows) == (True, False)


async def test_a_file_that_a_redaction_overtakes_is_not_kept(store, stepped, monkeypatch):
    thought = await debated(stepped, f"Give {NAME} a bench")
    await pack_every_call(store)
    loop, write_file = asyncio.get_running_loop(), archiving.write_file

    def redacting_meanwhile(*arguments):
        asyncio.run_coroutine_threadsafe(redact(store.owner, store.folders, thought), loop).result()
        return write_file(*arguments)

    monkeypatch.setattr(archiving, "write_file", redacting_meanwhile)
    assert not await archiving.move_calls(store.broker, Folder(store.folders.archive), TOMORROW, 2)
    assert files_that_say(store.folders.archive, NAME)
    await archive_upkeep(store).run_round()
    assert (names_in(store.folders.archive), len(await every_call(store))) == (set(), 7)


async def test_a_lost_or_rotten_file_is_fetched_back_from_whichever_copy_has_it(store, stepped):
    thought = await debated(stepped, "Plant a park")
    await archived(store)
    writer, before = snapshot_writer(store, folder="copy"), await shown(store, thought)
    (file,) = (await writer.ship()).manifest.archive
    shutil.rmtree(store.folders.snapshots)
    assert await shown(store, thought) == before
    shutil.rmtree(store.folders.archive)
    with pytest.raises(ArchiveDamaged, match=file.name):
        await shown(store, thought)
    assert (await writer.ship()).failures == {}
    await archive_upkeep(store, writer).run_round()
    assert await shown(store, thought) == before

    await writer.ship()
    places = store.folders.archive, store.folders.snapshots, store.folders.home / "copy"
    for rotten in (places[:2], places[1:]):
        rot(file, *rotten)
        assert await archive_upkeep(store, writer).mend_everything() == []
        await writer.ship("now")
        assert [fault_in(Folder(place), file) for place in places] == [None] * 3


@pytest.mark.parametrize("has_a_whole_copy", [True, False])
async def test_a_rotten_file_does_not_keep_redacted_words(store, stepped, has_a_whole_copy):
    thought = await debated(stepped, f"Give {NAME} a bench")
    await archived(store)
    (file,) = (await snapshot_writer(store).ship()).manifest.archive
    places = store.folders.archive, store.folders.snapshots
    rot(file, *places[: 2 - has_a_whole_copy])
    await redact(store.owner, store.folders, thought)
    await archive_upkeep(store).run_round()
    await snapshot_writer(store).ship()
    assert [names_in(place) & {file.name} for place in places] == [set(), set()]
    assert [len(names_in(place)) for place in places] == [has_a_whole_copy] * 2


async def test_a_world_is_restored_and_exported_without_a_lost_file_and_says_so(store, stepped):
    await debated(stepped, "Plant a park")
    await archived(store)
    await keep_a_history(store, 1)
    await archiving.move_histories(store.broker, Folder(store.folders.archive), TOMORROW, 1)
    for file in (files := (await snapshot_writer(store).ship()).manifest.archive):
        rot(file, store.folders.snapshots)
    told, url, folders = await restored(store)
    first, second = lost = tuple(file.name for file in files)
    assert (told.not_restored, names_in(folders.archive)) == (lost, set())
    async with Database(url) as database:
        log, runs, gaps = await exported(database, folders)
    assert (log.count(b'"request"'), runs, f"{first}, {second}" in gaps[-1]) == (1, b"", True)


async def test_the_archive_is_encrypted_in_a_bucket_and_restored_from_it(store, stepped, bucket):
    keep_own_key(store.folders, key := new_key())
    bucket.create()
    await debated(stepped, "Plant a park")
    await archived(store)
    (file,) = (await bucket.snapshot_writer().ship()).manifest.archive
    fetched = bucket.fetched("fetched")
    assert [path.name for path in fetched.glob("*.archive.*")] == [f"{file.name}.age"]
    folders = (await restored(store, fetched, key=key))[2]
    assert files_that_say(folders.archive, "Plant a park") == {file.name}


async def test_a_file_is_kept_while_a_dead_brokers_commit_is_still_under_way(store, stepped):
    thought = await debated(stepped, "Plant a park")
    await pack_every_call(store)
    before = await shown(store, thought)
    async with store.broker.transaction() as slow:
        dead = SimpleNamespace(
            autocommit=store.broker.autocommit, transaction=lambda: nullcontext(slow)
        )
        assert await archiving.move_calls(dead, Folder(store.folders.archive), TOMORROW, 2)
        next_round = asyncio.create_task(archive_upkeep(store).run_round())
        while not (next_round.done() or await store.sql(WAITS_FOR_THE_LIST)):
            await asyncio.wait([next_round], timeout=0.01)
    await next_round
    assert await shown(store, thought) == before


async def test_a_reader_finds_a_file_that_was_rewritten_since_it_began(store, stepped):
    other, secret = [await debated(stepped, words) for words in ("Dig a pond", f"Thank {NAME}")]
    await archived(store)
    await redact(store.owner, store.folders, secret)
    old = names_in(store.folders.archive)
    async with store.owner.snapshot() as connection:
        read = partial(read_calls, connection, store.folders.archive)
        before = await read(other), await read(secret)
        await archive_upkeep(store).run_round()
        assert old - names_in(store.folders.archive)
        assert (await read(other), await read(secret)) == before


async def test_words_leave_a_copy_whose_pruning_was_cut_short(store, stepped, monkeypatch):
    thought = await debated(stepped, f"Give {NAME} a bench")
    await archived(store)
    writer, copy = snapshot_writer(store, folder="copy"), store.folders.home / "copy"
    await writer.ship()
    await redact(store.owner, store.folders, thought)
    await archive_upkeep(store, writer).run_round()
    await snapshot_writer(store).ship()
    with monkeypatch.context() as patch:
        patch.setattr(
            "domains.operations.snapshots.places.delete_all_but", Mock(side_effect=OSError)
        )
        assert list((await writer.ship()).failures) == ["folder"]
    assert files_that_say(copy, NAME)
    await writer.ship()
    assert files_that_say(copy, NAME) == set()
