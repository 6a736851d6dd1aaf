"""Fills an empty database from a chain of pieces, in the caller's one transaction."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Final
from zipfile import BadZipFile

import asyncpg
from pydantic import TypeAdapter
from sqlalchemy import select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.errors import Conflict, Unavailable
from domains.operations.snapshots.dumping import (
    CONTENTS,
    Table,
    keys_member,
    quoted,
    read_tables,
    rows_member,
)
from domains.operations.snapshots.manifest import Chain, Piece, SnapshotDamaged
from domains.operations.snapshots.places import SnapshotStore
from substrate.db.database import driver_of
from substrate.db.provision import migrate
from substrate.db.tables import events, log_head
from substrate.zips import reading_zip

_COLUMNS: Final = TypeAdapter(dict[str, list[str]])
# For each index and key: whether it is a foreign key, how to drop it, and how to make it again.
_INDEXES: Final = text("""
    SELECT contype = 'f' AS is_foreign,
        format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) AS dropping,
        format(
            'ALTER TABLE %s ADD CONSTRAINT %I %s',
            conrelid::regclass, conname, pg_get_constraintdef(oid)
        ) AS making
    FROM pg_constraint WHERE connamespace = 'public'::regnamespace AND contype IN ('f', 'p', 'u')
    UNION ALL
    SELECT false, format('DROP INDEX %s', indexrelid::regclass), pg_get_indexdef(indexrelid)
    FROM pg_index JOIN pg_class ON oid = indrelid
    WHERE relnamespace = 'public'::regnamespace
      AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid)
    ORDER BY is_foreign DESC
""")
_COUNTERS: Final = text("""
    SELECT format(
        'SELECT setval(%L, max(%I)) FROM %I',
        pg_get_serial_sequence(quote_ident(table_name), column_name), column_name, table_name
    ) FROM information_schema.columns WHERE table_schema = 'public' AND is_identity = 'YES'
""")
_FIRST_BROKEN_LINK: Final = text("""
    SELECT min(place) FROM (
        SELECT seq, hash, canonical, row_number() OVER log AS place,
            lag(hash, 1, '') OVER log AS previous
        FROM events WINDOW log AS (ORDER BY seq)
    ) AS links
    WHERE seq <> place OR decode(hash, 'hex') <> sha256(convert_to(previous, 'UTF8') || canonical)
""")


async def load_chain(connection: AsyncConnection, folder: SnapshotStore, chain: Chain) -> None:
    """Loads it under the schema that it was taken from, and then migrates that to today's."""
    if await read_tables(connection):
        raise Conflict(
            "The database that database_url names is not empty, and is never overwritten.",
            "Name an empty one.",
        )
    await connection.run_sync(migrate, chain.revision)
    tables = await read_tables(connection)
    driver = await driver_of(connection)
    indexes = (await connection.execute(_INDEXES)).all()

    async def switch_triggers(how: str) -> None:
        await driver.execute(
            ";".join(f"ALTER TABLE {quoted(name)} {how} TRIGGER USER" for name in tables)
        )

    # An index is built far faster once than row by row, and the chain is checked in one pass.
    await driver.execute("SET LOCAL maintenance_work_mem = '256MB'")
    await switch_triggers("DISABLE")
    await driver.execute(";".join(index.dropping for index in indexes))
    await _load(driver, tables, folder, chain.pieces[0], base=True)
    with naming_damage(f"The piece {chain.pieces[0].name}"):
        await driver.execute(";".join(index.making for index in indexes if not index.is_foreign))
    for segment in chain.pieces[1:]:
        await _load(driver, tables, folder, segment, base=False)
    foreign_keys = [index.making for index in indexes if index.is_foreign]
    with naming_damage("The snapshot's rows"):
        await driver.execute(";".join([*foreign_keys, *await connection.scalars(_COUNTERS)]))
    await switch_triggers("ENABLE")
    await _set_head(connection, chain.last)
    await connection.run_sync(migrate)


async def _load(
    driver: asyncpg.Connection,
    tables: Mapping[str, Table],
    folder: SnapshotStore,
    piece: Piece,
    *,
    base: bool,
) -> None:
    with (
        naming_damage(f"The piece {piece.name}"),
        folder.reading(piece.name) as file,
        reading_zip(file) as archive,
    ):
        for name, columns in _COLUMNS.validate_json(archive.read(CONTENTS)).items():
            table = tables[name]
            if base:
                await driver.execute(f"TRUNCATE {quoted(table.name)}")
            elif table.name != "events":
                await _delete(driver, table, archive.read(keys_member(name)).decode())
            with archive.open(rows_member(name)) as rows:
                await driver.copy_to_table(
                    table.name, source=rows, columns=columns, format="binary", freeze=base
                )


@contextmanager
def naming_damage(what: str) -> Iterator[None]:
    """A piece can match its hash, and still not be what a world wrote."""
    try:
        yield
    except asyncpg.InsufficientResourcesError as error:
        raise Unavailable(f"The database ran out of room: {error}.", "Make room.") from None
    except (BadZipFile, KeyError, ValueError, asyncpg.PostgresError) as error:
        raise SnapshotDamaged(f"{what} could not be loaded ({type(error).__name__}).") from None


async def _delete(driver: asyncpg.Connection, table: Table, keys: str) -> None:
    name, key = quoted(table.name), quoted(*table.key)
    listed = f"SELECT {key} FROM jsonb_populate_recordset(NULL::{name}, $1::text::jsonb)"
    await driver.execute(f"DELETE FROM {name} WHERE ({key}) IN ({listed})", keys)


async def _set_head(connection: AsyncConnection, last: Piece) -> None:
    if broken := await connection.scalar(_FIRST_BROKEN_LINK):
        raise SnapshotDamaged(f"The snapshot's log is broken at event {broken}.")
    newest = select(events.c.seq, events.c.hash).order_by(events.c.seq.desc()).limit(1)
    if tuple((await connection.execute(newest)).first() or ()) != (last.events, last.head):
        raise SnapshotDamaged(f"The log in {last.name} does not end where the manifest says.")
    await connection.execute(log_head.update().values(seq=last.events, hash=last.head))
