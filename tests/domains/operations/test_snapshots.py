import shutil
from zipfile import ZipFile

import pytest
from sqlalchemy import text

from contract.errors import Conflict, Human42Error, NotFound
from domains.operations.owner_sessions import sign_in_link
from domains.operations.recovery import hold_paid_calls, state_spending
from domains.operations.snapshots.manifest import SnapshotDamaged
from domains.operations.snapshots.places import Folder, copy_snapshot, read_manifest
from domains.operations.snapshots.restoring import check_snapshot
from domains.operations.status import read_status
from domains.operations.verify import verify
from substrate.db import provision
from substrate.db.blobs import put_blob
from substrate.db.log import appending, now
from substrate.git.commands import git
from tests.support.brokers import PAID, moderate
from tests.support.snapshots import contents, restored, snapshot_writer
from tests.support.stepped_world import stepped_world
from tests.support.store import scratch_store, scripted_settings


def kinds(manifest):
    return [[piece.name.split(".")[1] for piece in chain.pieces] for chain in manifest.chains]


async def status(store):
    async with store.api.snapshot() as connection:
        return await read_status(connection)


async def test_a_base_and_its_segments_give_back_every_row(store, provider):
    shipping = snapshot_writer(store)
    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 3})
    ) as stepped:
        async with store.engine.transaction() as connection:
            await put_blob(connection, b"soon gone", keep=False)
            await put_blob(connection, b"kept", keep=True)
        await shipping.ship()
        thought = await store.submit("Plant a park")
        await shipping.ship()
        await store.admit(thought)
        await store.sql("INSERT INTO memories (thought, vector) VALUES (:id, 'v')", id=thought)
        seats = await stepped.convene()
        await stepped.converse(seats, 1)
        for seat in seats:
            await stepped.seat_steps.vote(seat)
        await shipping.ship()
        await stepped.close(seats)
        await stepped.decide("Tea or coffee?", options=("Tea", "Coffee"))
        await store.sql("DELETE FROM blobs WHERE kept_until IS NOT NULL")
        git(store.folders.roster, "branch", "an-experiment")
        manifest = (await shipping.ship()).manifest
    assert kinds(manifest) == [["base", "segment", "segment", "segment"]]
    told, url, folders = await restored(store)
    original = await contents(store.admin_url)
    assert await contents(url) == original
    assert all(original[name] for name in ("sealed_votes", "calls", "decision_acts", "blobs"))
    assert [(told.events, told.head)] == await store.sql("SELECT seq, hash FROM log_head")
    assert git(folders.roster, "for-each-ref") == git(store.folders.roster, "for-each-ref")
    assert git(folders.roster, "status", "--porcelain") == b""


async def test_a_write_that_commits_during_a_piece_is_in_the_next(store):
    await store.found()
    shipping = snapshot_writer(store)
    await shipping.ship()
    async with store.engine.transaction() as slow:
        await put_blob(slow, b"late", keep=True)
        await store.submit("Meanwhile")
        await shipping.ship()
    await shipping.ship()
    assert await contents((await restored(store))[1]) == await contents(store.admin_url)


async def test_an_idle_world_writes_nothing_and_old_chains_are_pruned(store, clock):
    await store.found()
    shipping = snapshot_writer(store, keep=2)
    first = (await shipping.ship()).manifest
    clock.advance(days=2)
    assert (await shipping.ship()).manifest == first
    for day in range(2):
        await store.submit(f"Day {day}")
        manifest = (await shipping.ship()).manifest
        clock.advance(days=1)
    assert kinds(manifest) == [["base"], ["base"]]
    held = {path.name for path in store.folders.snapshots.iterdir()}
    assert held == {"manifest.json", *(piece.name for piece in manifest.pieces)}
    assert first.last.name not in held
    (copy,) = (await status(store)).recovery.copies
    assert (copy.age_seconds, copy.events) == (86_400, manifest.last.events)


async def test_no_key_pass_or_password_is_in_a_snapshot(store):
    await store.found()
    outside = ("database_url", "temporal_address", "temporal_api_key_file", "temporal_ui_upstream")
    lines = ["seed = 7  # hunter2", *(f'{name} = "hunter2"' for name in outside)]
    store.folders.config.write_text("\n".join(lines))
    async with store.owner.transaction() as connection:
        await sign_in_link(connection, "")
    ((digest,),) = await store.sql("SELECT digest FROM passes")
    secrets = ["hunter2", digest, store.folders.secret("api")]
    with ZipFile(
        store.folders.snapshots / (await snapshot_writer(store).ship()).manifest.last.name
    ) as base:
        everything = b"".join(map(base.read, base.namelist()))
        assert base.read("config.toml") == b"seed = 7\n"
    assert not [secret for secret in secrets if secret.encode() in everything]


async def test_a_damaged_or_missing_piece_is_named(store, tmp_path):
    await store.found()
    shipping = snapshot_writer(store)
    await shipping.ship()
    await store.submit("Plant a park")
    base, segment = (await shipping.ship()).manifest.pieces
    for name in (base.name, segment.name, "manifest.json"):
        path = store.folders.snapshots / name
        whole = path.read_bytes()
        for damaged in (whole[:-20], whole.replace(b"e", b"f", 1), None):
            path.write_bytes(damaged) if damaged else path.unlink()
            with pytest.raises((SnapshotDamaged, NotFound), match=name):
                check_snapshot(store.folders.snapshots, store.folders)
        path.write_bytes(whole)
    (store.folders.snapshots / segment.name).unlink()
    assert (await restored(store, until=base.events))[0].head == base.head
    assert kinds((await shipping.ship()).manifest) == [["base"]]


async def test_another_worlds_snapshots_are_never_replaced(store, postgres, tmp_path):
    await store.found()
    kept = (await snapshot_writer(store).ship(also_to=tmp_path / "copy")).manifest
    shutil.rmtree(store.folders.roster)
    async with scratch_store(postgres, tmp_path) as newcomer:
        await newcomer.found()
        with pytest.raises(Conflict, match="events that this world does not have"):
            await snapshot_writer(newcomer).ship(also_to=tmp_path / "copy")
    (set_aside,) = tmp_path.glob("snapshots-until-*")
    assert read_manifest(Folder(tmp_path / "copy")) == read_manifest(Folder(set_aside)) == kept


async def test_a_copy_that_comes_out_wrong_is_not_accepted(store, tmp_path):
    class Lossy(Folder):
        def put(self, name, content):
            content.read(1)
            super().put(name, content)

    await store.found()
    manifest = (await snapshot_writer(store).ship()).manifest
    with pytest.raises(SnapshotDamaged, match="does not match its hash"):
        copy_snapshot(manifest, Folder(store.folders.snapshots), Lossy(tmp_path / "copy"))
    assert list((tmp_path / "copy").iterdir()) == []


async def test_a_snapshot_of_an_older_schema_is_migrated(store, tmp_path, monkeypatch):
    await store.found()
    await snapshot_writer(store).ship()
    ((revision,),) = await store.sql("TABLE alembic_version")
    later = shutil.copytree(provision.files("migrations"), tmp_path / "later")
    (later / "versions" / "later.py").write_text(
        f"from alembic import op\nrevision, down_revision = 'later', '{revision}'\n"
        "def upgrade(): op.execute('ALTER TABLE agents RENAME TO members')"
    )
    monkeypatch.setattr(provision, "files", lambda package: later)
    migrated = await contents((await restored(store))[1])
    assert migrated["members"] == (await contents(store.admin_url))["agents"]


async def test_paid_calls_wait_for_the_owner_and_what_is_stated_counts(store, make_broker):
    broker = await make_broker(**PAID)
    await snapshot_writer(store).ship()
    told, _, _ = await restored(store)
    assert told.spending_unstated_since == told.taken_at

    async def restore_and_state(micros):
        async with store.admin.transaction() as connection:
            await hold_paid_calls(connection, now())
        assert await moderate(broker, "held") == "restored"
        with pytest.raises(Exception, match="restored"):
            await broker.probe(broker.models[0])
        async with appending(store.owner) as log:
            await state_spending(log, micros)

    await restore_and_state(7)
    assert (await status(store)).budget.spent_micros == 7
    assert await moderate(broker, "allowed") == ("scripted/script-1", None)
    await restore_and_state(100_000_000_000)
    assert await moderate(broker, "over") == "no_budget"
    with pytest.raises(Human42Error, match="No restore is waiting"):
        async with appending(store.owner) as log:
            await state_spending(log, 1)
    async with store.owner.snapshot() as connection:
        assert (await verify(connection, rebuild=True)).rebuilt
        assert not await connection.scalar(text("SELECT count(*) FROM unstated_spending"))
