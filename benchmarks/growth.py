"""Where a busy world's bytes go, by table and index."""

import asyncio
import sys
import tempfile
from collections import Counter
from datetime import timedelta
from pathlib import Path
from typing import Final

from sqlalchemy import text

from benchmarks.full_pool import FullPool, full_pool
from benchmarks.report import figure
from domains.budget.packs import pack_old_calls
from domains.operations.histories import archive_histories
from domains.operations.snapshots.archiving import move_calls, move_histories
from domains.operations.snapshots.places import Folder
from substrate.db.log import now

MINUTES_A_DAY: Final = 1440
MOST_MB_A_DAY: Final = 100
_TICKS: Final = 60
_WARMING_TICKS: Final = 10
# Enough that every agent has all the choice that it can use.
_IDEAS: Final = 200
_SHOWN_MB_A_DAY: Final = 0.5
# These hold a day's calls and votes, an hour's blobs and a minute's changes, at any age.
_BOUNDED: Final = ("calls", "sealed_votes", "blobs", "unshipped")
_KEPT_BLOBS: Final = (
    "CREATE TEMP TABLE kept_blobs (LIKE blobs INCLUDING ALL) ON COMMIT DROP",
    "INSERT INTO kept_blobs SELECT * FROM blobs WHERE kept_until IS NULL",
)
_FORGET_BLOBS: Final = "DELETE FROM blobs WHERE kept_until < now() + interval '59 minutes'"
_SIZES: Final = """
    SELECT relname, 'rows', pg_table_size(relid) FROM pg_stat_user_tables
    UNION ALL SELECT relname, indexrelname, pg_relation_size(indexrelid) FROM pg_stat_user_indexes
    UNION ALL SELECT 'the archive', CASE WHEN id IN (SELECT archive FROM call_packs)
        THEN 'packs' ELSE 'histories' END, sum(size_bytes)::bigint FROM archives GROUP BY 2
"""
_ARCHIVE: Final = "the archive"
_UNARCHIVED: Final = """SELECT (SELECT count(*) FROM call_packs WHERE archive IS NULL), count(*)
    FROM histories WHERE archive IS NULL AND closed_at < now() - interval '1 second'
        AND workflow_type IN ('Mind', 'Tick', 'Idea')"""


async def growth(home: Path, ticks: int = _TICKS, ideas: int = _IDEAS) -> None:
    """`soak` in short. Packs come whole, so they are counted by the calls that they hold."""
    async with full_pool(home, ideas, pool__promotions_per_tick=1) as pool:
        before, (calls_before, ticks_before) = await _after(pool, _WARMING_TICKS), _counts(pool)
        after, (calls, committees) = await _after(pool, ticks), _counts(pool)
        ((unpacked,),) = pool.world.sql("SELECT count(*) FROM calls")
    a_day: Counter[tuple[str, str]] = Counter()
    tables: Counter[str] = Counter()
    for (table, part), size in after.items():
        grown = size - before[table, part]
        grown *= (calls - calls_before) / (calls - unpacked) if "packs" in part + table else 1
        if table not in _BOUNDED:
            a_day[table, part] = grown / (committees - ticks_before) * MINUTES_A_DAY / 1e6
            tables[table] += a_day[table, part]
    archived = tables.pop(_ARCHIVE)
    print(f"  MB a day, from {committees - ticks_before} committees")
    for table, total in tables.most_common():
        if total >= _SHOWN_MB_A_DAY:
            parts = (f"{p} {n:.1f}" for (t, p), n in a_day.most_common() if t == table and n > 0)
            print(f"  {total:6.1f} {table}: {', '.join(parts)}")
    figure("database a day, at a committee a minute", [tables.total()], " MB", MOST_MB_A_DAY)
    figure("the archive a day", [archived], " MB")


async def let_a_week_pass(pool: FullPool) -> None:
    """Does the upkeep that a world which ticks by the minute does within a week."""
    await archive_histories(await pool.world.temporal(), pool.database)
    await pack_old_calls(pool.database, timedelta())
    folder, before = Folder(pool.world.folders.archive), now()
    ((packs, histories),) = pool.world.sql(_UNARCHIVED)
    if packs:
        await move_calls(pool.database, folder, before, packs)
    await move_histories(pool.database, folder, before, histories)
    async with pool.database.autocommit() as connection:
        await connection.execute(text(_FORGET_BLOBS))
        await connection.execute(text("VACUUM"))
        # The next day's rows would take the room that those two have freed.
        await connection.execute(text("VACUUM FULL call_packs, histories"))


async def _after(pool: FullPool, ticks: int) -> Counter[tuple[str, str]]:
    async for _ in pool.ticks(ticks, refill=True):
        pass
    await let_a_week_pass(pool)
    async with pool.database.transaction() as connection:
        for statement in _KEPT_BLOBS:
            await connection.execute(text(statement))
        sizes = await connection.execute(text(_SIZES))
        return Counter({(table, part): size for table, part, size in sizes})


def _counts(pool: FullPool) -> tuple[int, int]:
    return pool.world.sql(
        "SELECT (SELECT sum(calls)::bigint FROM spend), count(closed_at) FROM committees"
    )[0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(growth(Path(scratch), *map(int, sys.argv[1:])))
