"""Writes the database's rows into a piece: all of them, or those that changed since the last."""

import json
from dataclasses import dataclass
from typing import Final
from zipfile import ZipFile

from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncConnection

from substrate.db.database import driver_of

CONTENTS: Final = "tables.json"
_TABLES: Final = text("""
    SELECT relname::text, ARRAY(
        SELECT attname::text FROM pg_attribute
        WHERE attrelid = class.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
        ORDER BY attnum
    ), ARRAY(
        SELECT attname::text FROM pg_index
        JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
        WHERE indrelid = class.oid AND indisprimary ORDER BY attnum
    ), EXISTS (SELECT FROM pg_trigger WHERE tgrelid = class.oid AND tgname = 'note_change')
    FROM pg_class AS class
    WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace ORDER BY relname
""")
_CHANGED: Final = text(
    "SELECT table_name, jsonb_agg(DISTINCT key)::text FROM unshipped GROUP BY table_name"
)


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    key: list[str]
    watched: bool


def quoted(*names: str, of: str = "") -> str:
    return ", ".join(f'{of}"{name}"' for name in names)


def rows_member(table: str) -> str:
    return f"rows/{table}.pgcopy"


def keys_member(table: str) -> str:
    return f"keys/{table}.json"


async def read_tables(connection: AsyncConnection) -> dict[str, Table]:
    """From the catalogue, so that a table which a later revision adds cannot be forgotten."""
    return {row[0]: Table(*row) for row in await connection.execute(_TABLES)}


async def dump_everything(connection: AsyncConnection, piece: ZipFile) -> None:
    tables = (await read_tables(connection)).values()
    wanted = [(each, "true") for each in tables if each.watched or each.name == "events"]
    await _dump(connection, piece, wanted)


async def dump_changes(
    connection: AsyncConnection, piece: ZipFile, first_seq: int, last_seq: int
) -> None:
    """A key that comes without a row is of one that was deleted."""
    tables = await read_tables(connection)
    # With both bounds, the index is used even while the table has no statistics.
    wanted = [(tables["events"], f"seq BETWEEN {first_seq:d} AND {last_seq:d}")]
    for name, keys in await connection.execute(_CHANGED):
        table = tables[name]
        piece.writestr(keys_member(name), keys)
        changed = f"""({quoted(*table.key)}) IN (
            SELECT {quoted(*table.key, of="changed.")}
            FROM unshipped, jsonb_populate_record(NULL::{quoted(name)}, unshipped.key) AS changed
            WHERE unshipped.table_name = '{name}'
        )"""
        wanted.append((table, changed))
    await _dump(connection, piece, wanted)


async def _dump(
    connection: AsyncConnection, piece: ZipFile, wanted: list[tuple[Table, str]]
) -> None:
    driver = await driver_of(connection)
    piece.writestr(CONTENTS, json.dumps({table.name: table.columns for table, _ in wanted}))
    for table, condition in wanted:
        query = f"SELECT {quoted(*table.columns)} FROM {quoted(table.name)} WHERE {condition}"
        with piece.open(rows_member(table.name), "w", force_zip64=True) as rows:
            await driver.copy_from_query(query, output=rows, format="binary")
