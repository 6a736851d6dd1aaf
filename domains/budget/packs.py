"""Old calls are kept in packs, in a fraction of the room. Readers find both through one view."""

import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Final

from sqlalchemy import ARRAY, ColumnElement, FromClause, Text, any_, func, literal, select

from mind.routing import FAILOVER_TICKS
from substrate.db.database import Database
from substrate.db.log import now

# Whatever looks for calls by their time alone looks back no further than this.
UNPACKED_FOR: Final = timedelta(days=1)
_PACK_CALLS: Final = 1000
_PACK_BYTES: Final = 16_000_000
# An upgraded world may have months of calls to pack, which later rounds go on with.
_ROUND_SECONDS: Final = 60


async def pack_old_calls(database: Database, age: timedelta = UNPACKED_FOR) -> int:
    """Returns how many. Each pack is one transaction, and is made only when it would be full.

    The sealed copies of votes that were revealed as long ago go too.
    """
    packing = select(func.pack_calls(now() - age, _PACK_CALLS, _PACK_BYTES, FAILOVER_TICKS))
    async with database.autocommit() as connection:
        await connection.execute(select(func.forget_revealed_votes(now() - age)))
    deadline, total = time.monotonic() + _ROUND_SECONDS, 0
    while time.monotonic() < deadline:
        async with database.autocommit() as connection:
            if not (moved := await connection.scalar(packing)):
                break
        total += moved
    return total


def may_concern(view: FromClause, names: Sequence[str]) -> ColumnElement[bool]:
    """Skips each pack in which no call has one of these as its id, key, subject or purse."""
    naming = func.packs_naming(literal(list(names), ARRAY(Text)))
    return view.c.pack.is_(None) | (view.c.pack == any_(naming))
