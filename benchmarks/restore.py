"""A long log restored from a snapshot, beside a plain pg_restore of the same database."""

import asyncio
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import text

from benchmarks.report import figure
from contract.chain import canonical_bytes, chain_hash
from contract.events import CallRecorded
from domains.operations.snapshots.restoring import check_snapshot, restore_into
from domains.operations.snapshots.shipping import SnapshotWriter
from human42.stack.programs import POSTGRES
from substrate.db.database import Database, driver_of
from substrate.db.log import now
from substrate.settings.folders import Folders
from substrate.settings.schema import Snapshots
from tests.support.store import Store, empty_database, postgres_server, scratch_store

EVENTS = 2_500_000
_SEGMENTS = 20


async def restore(home: Path, events: int = EVENTS) -> None:
    with postgres_server(home) as server:
        async with scratch_store(server, home) as store:
            await store.found()
            await _lengthen_log(store, events)
            snapshot_writer = SnapshotWriter(store.broker, Snapshots(), store.folders)
            began = time.monotonic()
            await snapshot_writer.ship()
            figure("taking the base", [time.monotonic() - began], " s")
            segment_ms = []
            for number in range(_SEGMENTS):
                await store.pool(f"Thought {number}")
                began = time.monotonic()
                manifest = (await snapshot_writer.ship()).manifest
                segment_ms.append(1000 * (time.monotonic() - began))
            figure("shipping a segment", segment_ms, " ms")
            figure("the snapshot", [sum(p.size_bytes for p in manifest.pieces) / 1e6], " MB")
            plain = await _pg_restore_seconds(store, server)
            ours = await _restore_seconds(store, server)
    figure("pg_restore", [plain], " s")
    target_seconds = 120 if events >= EVENTS else None
    figure(f"restoring {manifest.last.events:,} events", [ours], " s", at_most=target_seconds)
    figure("against pg_restore", [ours / plain], "×", at_most=1.5)


async def _restore_seconds(store: Store, server: str) -> float:
    url = await empty_database(server)
    folders = Folders(store.folders.home / "to", Path(os.devnull))
    folders.home.mkdir()
    await store.sql("CHECKPOINT")
    began = time.monotonic()
    checked = check_snapshot(store.folders.snapshots, folders)
    async with Database(url) as database, database.transaction() as connection:
        await restore_into(connection, folders, checked)
    return time.monotonic() - began


async def _pg_restore_seconds(store: Store, server: str) -> float:
    programs = POSTGRES.folder(store.folders.cache) / "bin"
    dump = store.folders.home / "dump"
    subprocess.run([programs / "pg_dump", "-Fc", "-Z1", "-f", dump, store.admin_url], check=True)
    url = await empty_database(server)
    await store.sql("CHECKPOINT")
    began = time.monotonic()
    subprocess.run([programs / "pg_restore", "-d", url, dump], check=True)
    return time.monotonic() - began


async def _lengthen_log(store: Store, events: int) -> None:
    """A true chain of calls, written past the append path, which would take an hour."""
    async with store.admin.transaction() as connection:
        head = (await connection.execute(text("SELECT seq, hash FROM log_head"))).one()
        await connection.execute(text("SET LOCAL session_replication_role = replica"))
        driver = await driver_of(connection)
        await driver.copy_records_to_table("events", records=_calls(head.seq, head.hash, events))
        newest = "SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1"
        await driver.execute(f"UPDATE log_head SET (seq, hash) = ({newest})")  # noqa: S608


def _calls(after: int, chained: str, events: int) -> Iterator[tuple[object, ...]]:
    at, chance = now(), random.Random(42)
    names = {"purpose": "vote", "role": "agent", "sub_cap": "cognition", "outcome": "ok"}
    blanks = dict.fromkeys(("call", "digest", "thought", "agent"), "%b")
    call = CallRecorded(
        **names,
        **blanks,
        model="script-1",
        provider="scripted",
        reserved_micros=0,
        cost_micros=0,
        issued_at=at,
        returned_at=at,
    )
    form = canonical_bytes(0, at, call).replace(b'"seq":0', b'"seq":%d')
    for seq in range(after + 1, events + 1):
        agent = f"agent-{seq % 100}"
        thought = f"{seq // 60:010}"
        noise = chance.randbytes(40).hex()
        canonical = form % (*map(str.encode, (agent, noise[:16], noise[16:], thought)), seq)
        chained = chain_hash(chained, canonical)
        yield seq, call.event_type, at, thought, agent, None, canonical, chained


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(restore(Path(scratch), *map(int, sys.argv[1:])))
