"""What has been spent, what the mind can afford now, and its steps on the ladder."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Final

from sqlalchemy import BigInteger, cast, func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.events import LadderStepped, Payload
from contract.parameters import Caps, Parameters
from contract.views import SpendView
from contract.vocabulary import Rung, SubCap
from domains.budget.model_states import read_tallies, read_troubles
from domains.budget.tables import spend
from domains.world.queries import latest_tick, read_parameters
from domains.world.tables import world
from mind import ladder
from mind.allowance import Books, Draw, still_drawn_micros, trips
from mind.assignment import assign
from mind.ladder import Plan
from mind.routing import Troubles
from substrate.db.log import Log, happened, now

# Rows of (kind, sub_cap, micros, today, at). `lock_ledger` adds what the open calls hold.
_LOGGED_MONEY: Final = """
    SELECT 'spent' AS kind, sub_cap, sum(micros)::bigint AS micros,
        coalesce(sum(micros) FILTER (WHERE day = :today), 0)::bigint AS today,
        NULL::timestamptz AS at
    FROM spend WHERE day >= :first GROUP BY sub_cap
    UNION ALL SELECT 'drawn', sub_cap, micros, 0, at FROM draws
"""


@dataclass(frozen=True)
class BudgetSnapshot:
    """The parameters, the spending and the models' troubles at one moment."""

    parameters: Parameters
    troubles: Troubles
    books: Books
    plan: Plan


async def read_budget_snapshot(connection: AsyncConnection) -> BudgetSnapshot:
    parameters = await read_parameters(connection)
    troubles = await read_troubles(connection, parameters.models)
    books = await read_books(connection, parameters.caps, now())
    return BudgetSnapshot(parameters, troubles, books, ladder.plan(parameters, troubles, books))


async def read_rung(connection: AsyncConnection) -> Rung:
    rung: Rung = (await connection.execute(select(world.c.rung))).scalar_one()
    return rung


async def unrecorded_steps(
    connection: AsyncConnection, budget: BudgetSnapshot
) -> list[tuple[Payload, str | None]]:
    """The events, each with its key, that would bring the log up to date with the money."""
    steps: list[tuple[Payload, str | None]] = []
    for trip in trips(budget.books):
        period = (
            f"{budget.books.at:%Y-%m-%d}" if trip.breaker == "day" else f"{budget.books.at:%Y-%m}"
        )
        if not await happened(
            connection, key := f"breaker/{trip.breaker}/{period}/{trip.cap_micros}"
        ):
            steps.append((trip, key))
    plan = budget.plan
    if (previous := await read_rung(connection)) != plan.rung:
        step = LadderStepped(
            rung=plan.rung, previous=previous, allowance_micros=plan.allowance_micros
        )
        steps.append((step, None))
    return steps


async def record_steps(log: Log) -> BudgetSnapshot:
    budget = await read_budget_snapshot(log.connection)
    for step, key in await unrecorded_steps(log.connection, budget):
        await log.append(step, key=key)
    return budget


async def read_assignment(
    connection: AsyncConnection, budget: BudgetSnapshot, agents: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """That of the open tick or, between ticks, the one that the next would get."""
    if (tick := await latest_tick(connection)) and tick.verdicts is None:
        return tick.opened.assignment
    return assign(
        agents,
        budget.plan.models,
        await read_tallies(connection),
        budget.parameters.seed,
    )


def days_of(at: datetime) -> dict[str, date]:
    return {"today": at.date(), "first": at.date().replace(day=1)}


def books_of(
    rows: Iterable[tuple[str, SubCap, int, int, datetime]], caps: Caps, at: datetime
) -> Books:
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
    return books_of(await connection.execute(text(_LOGGED_MONEY), days_of(at)), caps, at)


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
