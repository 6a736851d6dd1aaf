"""Moves old histories and seats' calls out of the database, a full file at a time."""

import asyncio
from datetime import datetime
from typing import Final

from sqlalchemy import ARRAY, Text, any_, func, literal, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.bundle import WORKFLOW_TYPES
from domains.operations.snapshots.archive_files import history_member, write_file
from domains.operations.snapshots.archived_calls import ArchivedCall, calls_member, encoded
from domains.operations.snapshots.manifest import StoredFile
from domains.operations.snapshots.places import Folder
from domains.operations.tables import archives, histories
from domains.privacy.tables import erased
from substrate.db.database import Database
from substrate.db.log import head_seq

# Each is about a day's, at a committee a minute.
FILE_PACKS: Final = 40
FILE_HISTORIES: Final = 2000
_OLD_PACKS: Final = text("""
    SELECT id FROM call_packs WHERE archive IS NULL AND last_issued_at < :before
    ORDER BY last_issued_at, id LIMIT :most
""")
# Other processes may see the archive, so it holds only what a bundle may. No step of the world
# looks for such a call again, whereas a task's and a decision's count towards their purses.
_MOVABLE: Final = text("""
    SELECT (to_jsonb(packed_calls) - '{decision, purse, logged, pack}'::text[])::text
    FROM packed_calls WHERE pack = :pack AND tick IS NOT NULL AND purse IS NULL
        AND id = ANY (ARRAY(SELECT id FROM shareable_calls WHERE pack = :pack))
""")
_KEEP_ERASURES_OUT: Final = text("SELECT pg_advisory_xact_lock_shared(hashtext('erasure'))")
_ERASED: Final = select(func.count()).select_from(erased)


async def move_calls(database: Database, folder: Folder, before: datetime, packs: int) -> bool:
    """Returns whether there were that many packs, and no redaction came while they were read."""
    members: dict[str, bytes] = {}
    moving: dict[str, list[str]] = {}
    async with database.autocommit() as connection:
        old = list(await connection.scalars(_OLD_PACKS, {"before": before, "most": packs}))
        if len(old) < packs:
            return False
        erased_before, events = await connection.scalar(_ERASED), await head_seq(connection)
        for pack in old:
            rows = await connection.scalars(_MOVABLE, {"pack": pack})
            calls = [ArchivedCall.model_validate_json(row) for row in rows]
            members[calls_member(pack)] = await asyncio.to_thread(encoded, calls)
            moving[pack] = [call.id for call in calls]
    written = await asyncio.to_thread(write_file, folder, events, members)
    async with database.transaction() as connection:
        await connection.execute(_KEEP_ERASURES_OUT)
        if await connection.scalar(_ERASED) != erased_before:
            return False
        archive = await _record(connection, written)
        for pack, ids in moving.items():
            moved = func.move_to_archive(pack, literal(ids, ARRAY(Text)), archive)
            await connection.execute(select(moved))
    return True


async def move_histories(database: Database, folder: Folder, before: datetime, count: int) -> bool:
    """Returns whether there were that many. Each leaves a row that says where it is."""
    shared = histories.c.workflow_type.in_(WORKFLOW_TYPES)
    waiting = shared, histories.c.archive.is_(None), histories.c.closed_at < before
    old = select(histories.c.run_id, histories.c.content).where(*waiting)
    old = old.order_by(histories.c.closed_at).limit(count)
    async with database.autocommit() as connection:
        if await connection.scalar(select(func.count()).select_from(old.subquery())) != count:
            return False
        contents = {row.run_id: row.content for row in await connection.execute(old)}
        events = await head_seq(connection)
    members = {history_member(run): content for run, content in contents.items()}
    written = await asyncio.to_thread(write_file, folder, events, members)
    async with database.transaction() as connection:
        theirs = histories.c.run_id == any_(literal(list(contents), ARRAY(Text)))
        moved = histories.update().where(*waiting, theirs)
        await connection.execute(
            moved.values(content=None, archive=await _record(connection, written))
        )
    return True


async def _record(connection: AsyncConnection, written: StoredFile) -> str:
    """Returns its id, which is its first name."""
    await connection.execute(archives.insert().values(id=written.name, **dict(written)))
    return written.name
