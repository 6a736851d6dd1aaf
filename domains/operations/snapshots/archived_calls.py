"""Reads the calls that have moved to the archive, and erases from it the words of redacted ones."""

import asyncio
import lzma
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Final

from pydantic import BaseModel, Field, TypeAdapter
from sqlalchemy import ARRAY, Text, any_, func, literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from domains.operations.snapshots.archive_files import (
    ArchiveDamaged,
    events_in,
    opened,
    versions_of,
    write_file,
)
from domains.operations.snapshots.places import Folder
from domains.operations.tables import ArchiveErasureRow, archive_erasures, archives
from domains.privacy.tables import erased

# Its dictionary of 4 MB spans a whole pack, whose prompts repeat each other.
_XZ_PRESET: Final = 3


class ArchivedCall(BaseModel, extra="forbid", hide_input_in_errors=True):
    """A seat's call, with the columns that it had in `calls`. One with any other cannot move."""

    id: str
    key: str
    purpose: str
    role: str
    sub_cap: str
    model: str
    provider: str
    thought: str
    tick: int
    agent: str | None
    quotes: list[str]
    request: str = Field(repr=False)
    reply: str | None = Field(repr=False)
    salt: str
    day: date
    reserved_micros: int
    cost_micros: int | None
    outcome: str | None
    issued_at: datetime
    deadline: datetime
    returned_at: datetime | None
    sealed: bool


_CALLS: Final = TypeAdapter(list[ArchivedCall])


def calls_member(pack: str) -> str:
    return f"calls/{pack}.json.xz"


def encoded(calls: list[ArchivedCall]) -> bytes:
    return lzma.compress(_CALLS.dump_json(calls), preset=_XZ_PRESET)


async def read_archived_calls(
    connection: AsyncConnection, folder: Folder, names: Collection[str], damaged: set[str]
) -> list[ArchivedCall]:
    """Those with one of these as their id or thought. A redaction shows at once.

    Each file that cannot be read is added to `damaged`.
    """
    naming = func.archived_packs(literal(list(names), ARRAY(Text)))
    packs = naming.table_valued("pack", "archive")
    where = select(packs.c.pack, archives.c.id, archives.c.name).join_from(
        packs, archives, archives.c.id == packs.c.archive
    )
    wanted, found = set(names), []
    for pack, archive, name in await connection.execute(where):
        try:
            calls = await asyncio.to_thread(_read_pack, folder, name, pack)
        except ArchiveDamaged:
            damaged.add(name)
            continue
        calls = [call for call in calls if call.id in wanted or call.thought in wanted]
        found += await _without_erased(connection, calls, await _erasures(connection, archive))
    return found


async def follow_redactions(
    connection: AsyncConnection, folder: Folder, has_time: Callable[[], bool] = lambda: True
) -> None:
    for name, archive in (await awaiting_erasure(connection)).items():
        try:
            if has_time():
                await _rewrite(connection, folder, archive, name)
        except ArchiveDamaged:
            # No passage may wait for a lost file. Should it come back, the empty one erases more.
            its = archive_erasures.update().filter_by(archive=archive)
            await connection.execute(its.values(passages=[""]))


async def _rewrite(connection: AsyncConnection, folder: Folder, archive: str, name: str) -> None:
    """Writes the file again under a new name. A redaction that comes meanwhile stays on record."""
    erasures = await _erasures(connection, archive)
    members = {}
    with opened(folder, name) as file:
        for member in file.namelist():
            stored = await asyncio.to_thread(file.read, member)
            calls = await asyncio.to_thread(_decoded, stored)
            left = await _without_erased(connection, calls, erasures)
            members[member] = stored if left == calls else await asyncio.to_thread(encoded, left)
    written = await asyncio.to_thread(write_file, folder, events_in(name), members)
    renaming = archives.update().filter_by(id=archive).values(dict(written))
    followed = archive_erasures.c.id.in_([each.id for each in erasures])
    # In one statement, or the base that follows the new name could keep an erasure's passages.
    await connection.execute(renaming.add_cte(archive_erasures.delete().where(followed).cte()))


async def awaiting_erasure(connection: AsyncConnection) -> dict[str, str]:
    """The id of each such file, by its name."""
    waiting = select(archives).where(archives.c.id.in_(select(archive_erasures.c.archive)))
    return {row.name: row.id for row in await connection.execute(waiting.order_by(archives.c.id))}


def _read_pack(folder: Folder, name: str, pack: str) -> list[ArchivedCall]:
    for version in versions_of(folder, name):
        with suppress(ArchiveDamaged), opened(folder, version) as file:
            return _decoded(file.read(calls_member(pack)))
    raise ArchiveDamaged(name, folder)


def _decoded(stored: bytes) -> list[ArchivedCall]:
    return _CALLS.validate_json(lzma.decompress(stored))


async def _erasures(connection: AsyncConnection, archive: str) -> Sequence[ArchiveErasureRow]:
    return (await connection.execute(select(archive_erasures).filter_by(archive=archive))).all()


async def _without_erased(
    connection: AsyncConnection, calls: list[ArchivedCall], erasures: Sequence[ArchiveErasureRow]
) -> list[ArchivedCall]:
    """By the rules that `erase_calls` and `erase_from_roster` apply in the database."""
    named = list({name for call in calls for name in (call.thought, *call.quotes)})
    among = erased.c.id == any_(literal(named, ARRAY(Text)))
    gone = set(await connection.scalars(select(erased.c.id).where(among)))

    def must_go(call: ArchivedCall) -> bool:
        return not gone.isdisjoint((call.thought, *call.quotes)) or any(
            passage in call.request
            for each in erasures
            if each.issued_since and call.issued_at >= each.issued_since
            for passage in each.passages
        )

    blank = {"request": "", "reply": None, "salt": ""}
    return [call.model_copy(update=blank) if must_go(call) else call for call in calls]
