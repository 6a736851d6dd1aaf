"""How far Stripe has been read, how often, and what it said of the links."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.money import Purpose
from domains.billing.polling_pace import (
    ALLOWANCE_DAYS,
    AWAITED_FOR,
    EXPECTED_FOR,
    Polling,
    Usage,
    can_spare,
    is_due,
)
from domains.billing.queries import state_funds
from domains.billing.tables import payment_links, payments, polling, stripe_reads
from substrate.db.database import Database
from substrate.db.log import appending, now
from substrate.db.upserts import upsert
from substrate.settings.payments import Stripe

# Past this many payments, the allowance covers a poll every second.
_PAYMENTS_COUNTED = 6000


@dataclass(frozen=True)
class LinkState:
    url: str | None = None
    amount_micros: int | None = None
    problem: str | None = None
    swept_at: datetime | None = None


async def read_polling(connection: AsyncConnection) -> Polling:
    row = (await connection.execute(select(polling))).first()
    return Polling(**row._asdict()) if row else Polling()


async def read_links(connection: AsyncConnection) -> dict[str, LinkState]:
    rows = await connection.execute(select(payment_links))
    return {r.id: LinkState(r.url, r.amount_micros, r.problem, r.swept_at) for r in rows}


async def links_swept_since(connection: AsyncConnection, since: datetime) -> dict[str, Purpose]:
    rows = await connection.execute(select(payment_links).where(payment_links.c.swept_at > since))
    return {row.id: row.purpose for row in rows}


async def read_usage(connection: AsyncConnection) -> Usage:
    at, reads = now(), func.sum(stripe_reads.c.reads)
    start = at - timedelta(days=ALLOWANCE_DAYS)
    recent = select(payments.c.id).where(payments.c.at > start).limit(_PAYMENTS_COUNTED)
    usage = select(
        select(func.count()).select_from(recent.subquery()).scalar_subquery(),
        func.coalesce(reads, 0),
        func.coalesce(reads.filter(stripe_reads.c.day == at.date()), 0),
    )
    return Usage(*(await connection.execute(usage.where(stripe_reads.c.day >= start.date()))).one())


async def count_extra_read(connection: AsyncConnection) -> None:
    row = insert(stripe_reads).values(day=now().date(), reads=1)
    await connection.execute(
        row.on_conflict_do_update(index_elements=["day"], set_={"reads": stripe_reads.c.reads + 1})
    )


async def expect_payment(connection: AsyncConnection) -> None:
    await connection.execute(polling.update().values(expected_until=now() + EXPECTED_FOR))


async def await_payment(connection: AsyncConnection) -> None:
    await connection.execute(polling.update().values(awaited_until=now() + AWAITED_FOR))


async def want_sweep(connection: AsyncConnection) -> None:
    """And at once, whatever was failing before."""
    await _set(connection, sweep_wanted=True, attempted_at=None)


async def record_poll(
    connection: AsyncConnection, began: datetime, failure: str | None, *, live: bool
) -> None:
    failures = (await read_polling(connection)).failures + 1 if failure else 0
    progress = {} if failure else {"read_until": began, "live": live}
    await _set(connection, attempted_at=began, failures=failures, failure=failure, **progress)


async def record_link(
    connection: AsyncConnection, link: str, purpose: Purpose, state: LinkState
) -> None:
    told = {
        "purpose": purpose,
        "url": state.url,
        "amount_micros": state.amount_micros,
        "problem": state.problem,
    }
    await connection.execute(upsert(payment_links, {"id": link}, told))


async def record_sweep(connection: AsyncConnection, links: Sequence[str], began: datetime) -> None:
    await connection.execute(
        payment_links.update().where(payment_links.c.id.in_(links)).values(swept_at=began)
    )
    await _set(connection, swept_at=began, sweep_wanted=False)


async def _set(connection: AsyncConnection, **changed: Any) -> None:
    row = insert(polling).values(changed)
    await connection.execute(row.on_conflict_do_update(index_elements=["only_row"], set_=changed))


async def begin_polling(database: Database, settings: Stripe) -> None:
    """The links or the key may have changed since the last start."""
    async with appending(database) as log:
        await state_funds(log, settings.funds_micros)
        await want_sweep(log.connection)


async def is_poll_due(database: Database, settings: Stripe) -> bool:
    async with database.autocommit() as connection:
        state = await read_polling(connection)
        if not is_due(state, settings, now()):
            return False
        usage = await read_usage(connection)
    return not state.attempted_at or can_spare(usage, settings, awaited=state.awaited)
