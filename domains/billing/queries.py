"""The public account: what came in, what was spent, and how long the rest will last."""

from datetime import date
from typing import Final

from sqlalchemy import Date, cast, func, literal, literal_column, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.events import FundsStated
from contract.money import HELD, SALES, STRIPE, TIPS, UNCLAIMED
from contract.money_views import MonthView, Runway
from domains.billing.tables import balances, income
from domains.budget.tables import spend
from domains.world.tables import world
from mind.runway import runway, week_start
from substrate.db.log import Log, latest_event, now

_NET: Final = income.c.tips_micros + income.c.credits_micros - income.c.returned_micros
_NAMED: Final = (STRIPE, TIPS, SALES, HELD, UNCLAIMED)


async def read_income_micros(connection: AsyncConnection, since: date = date.min) -> int:
    return int(await connection.scalar(select(func.sum(_NET)).where(income.c.day >= since)) or 0)


async def read_funds_micros(connection: AsyncConnection) -> int:
    stated = await latest_event(connection, FundsStated)
    return int(stated.payload["fundsMicros"]) if stated else 0


async def state_funds(log: Log, micros: int) -> None:
    if micros != await read_funds_micros(log.connection):
        await log.append(FundsStated(funds_micros=micros))


async def read_runway(connection: AsyncConnection) -> Runway:
    at, total = now(), func.sum(spend.c.micros)
    sums = select(total, total.filter(spend.c.day >= week_start(at).date()))
    spent, week = (await connection.execute(sums)).one()
    return runway(
        funds_micros=await read_funds_micros(connection),
        income_micros=await read_income_micros(connection),
        spent_micros=int(spent or 0),
        week_micros=int(week or 0),
        born=await connection.scalar(select(world.c.created_at)) or at,
        at=at,
    )


async def read_months(connection: AsyncConnection) -> list[MonthView]:
    none = literal(0)
    days = (
        select(income, none.label("spent_micros"))
        .union_all(select(spend.c.day, none, none, none, spend.c.micros))
        .subquery()
    )
    month = cast(func.date_trunc(literal_column("'month'"), days.c.day), Date).label("month")
    sums = [func.sum(each).label(each.name) for each in days.c if each.name != "day"]
    rows = await connection.execute(select(month, *sums).group_by(month).order_by(month.desc()))
    return [MonthView(**row._asdict()) for row in rows]


async def read_balances_micros(connection: AsyncConnection) -> dict[str, int]:
    """All payers' credits are given as one, and so are all their debts."""
    found = await connection.execute(select(balances).where(balances.c.name.in_(_NAMED)))
    named = dict.fromkeys(_NAMED, 0) | {row.name: row.micros for row in found}
    micros, total = balances.c.micros, func.sum(balances.c.micros)
    payers = select(total.filter(micros > 0), total.filter(micros < 0))
    unspent, owed = (await connection.execute(payers.where(balances.c.name.not_in(_NAMED)))).one()
    return named | {"credits": int(unspent or 0), "owed": int(owed or 0)}
