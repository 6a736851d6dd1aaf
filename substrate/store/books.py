"""Reads the money."""

from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime
from typing import Final

from sqlalchemy import BigInteger, cast, func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.parameters import Caps
from contract.views import SpendView
from contract.vocabulary import SubCap
from mind.allowance import Books, Draw, still_drawn_micros
from substrate.store.database import AnyRow
from substrate.store.tables import spend

# Rows of (kind, sub_cap, micros, today, at). The broker adds what its open calls hold.
LOGGED_MONEY: Final = """
    SELECT 'spent' AS kind, sub_cap, sum(micros)::bigint AS micros,
        coalesce(sum(micros) FILTER (WHERE day = :today), 0)::bigint AS today,
        NULL::timestamptz AS at
    FROM spend WHERE day >= :first GROUP BY sub_cap
    UNION ALL SELECT 'drawn', sub_cap, micros, 0, at FROM draws
"""


def days_of(at: datetime) -> dict[str, date]:
    return {"today": at.date(), "first": at.date().replace(day=1)}


def books_of(rows: Iterable[AnyRow], caps: Caps, at: datetime) -> Books:
    month: Counter[SubCap] = Counter()
    drawn: Counter[SubCap] = Counter()
    day_micros = 0
    for kind, sub_cap, micros, today_micros, drawn_at in rows:
        day_micros += today_micros
        if kind == "drawn":
            drawn[sub_cap] += still_drawn_micros(Draw(micros, drawn_at), caps, sub_cap, at)
            continue
        month[sub_cap] += micros
        if kind == "held":
            drawn[sub_cap] += micros
    return Books(caps, at, day_micros, month, drawn)


async def read_books(connection: AsyncConnection, caps: Caps, at: datetime) -> Books:
    """As the log has them, without the calls that are in flight or under seal."""
    return books_of(await connection.execute(text(LOGGED_MONEY), days_of(at)), caps, at)


async def read_spend(connection: AsyncConnection, at: datetime) -> list[SpendView]:
    keys = spend.c.day, spend.c.role, spend.c.provider, spend.c.model
    rows = await connection.execute(
        select(*keys, *(cast(func.sum(each), BigInteger) for each in spend.c["calls", "micros"]))
        .where(spend.c.day >= days_of(at)["first"])
        .group_by(*keys)
        .order_by(*keys)
    )
    return [
        SpendView(day=day, role=role, model=f"{provider}/{model}", calls=calls, micros=micros)
        for day, role, provider, model, calls, micros in rows
    ]
