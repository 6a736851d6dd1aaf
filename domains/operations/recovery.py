"""How safe the world is: its copies, its last drill, and spending that a restore left unknown."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.errors import Conflict
from contract.events import DrillCompleted, LedgerRestated
from contract.parameters import Shares
from contract.recovery import CopyView, DrillView, PlaceName, RecoveryView
from contract.vocabulary import SubCap
from domains.budget.tables import unstated_spending
from domains.operations.tables import copies
from domains.world.queries import read_parameters
from substrate.db.log import Log, latest_event, now
from substrate.db.upserts import upsert


async def read_recovery(connection: AsyncConnection) -> RecoveryView:
    made = select(copies.c.place, copies.c.seq, copies.c.verified_at).order_by(copies.c.place)
    logged = await latest_event(connection, DrillCompleted)
    drill = logged and logged.decoded()
    return RecoveryView(
        copies=tuple(
            CopyView(
                place=place,
                events=seq,
                verified_at=at,
                age_seconds=at and max(int((now() - at).total_seconds()), 0),
            )
            for place, seq, at in await connection.execute(made)
        ),
        drill=DrillView(at=logged.occurred_at, place=drill.place, passed=drill.passed)
        if logged and isinstance(drill, DrillCompleted)
        else None,
        spending_unstated_since=await paid_calls_wait_since(connection),
    )


async def note_copy(connection: AsyncConnection, place: PlaceName, outcome: int | str) -> None:
    """`outcome` is the number of events verified there, or why that could not be done."""
    noted = (
        {"failure": outcome}
        if isinstance(outcome, str)
        else {"failure": None, "seq": outcome, "verified_at": now()}
    )
    await connection.execute(upsert(copies, {"place": place}, noted))


async def forget_other_copies(connection: AsyncConnection, kept: Collection[PlaceName]) -> None:
    await connection.execute(copies.delete().where(copies.c.place.not_in(kept)))


async def copy_failures(connection: AsyncConnection) -> list[str]:
    """For the owner alone, since a cause may name a folder or a bucket."""
    failed = select(copies.c.failure).where(copies.c.failure.is_not(None))
    return list(await connection.scalars(failed.order_by(copies.c.place)))


async def paid_calls_wait_since(connection: AsyncConnection) -> datetime | None:
    since = await unstated_since(connection)
    models = (await read_parameters(connection)).models if since else ()
    return since if any(not model.prices.free for model in models) else None


async def unstated_since(connection: AsyncConnection) -> datetime | None:
    since: datetime | None = await connection.scalar(select(unstated_spending.c.since))
    return since


async def hold_paid_calls(connection: AsyncConnection, since: datetime) -> None:
    """A hold that the snapshot itself was under is the older one, and stands."""
    await connection.execute(insert(unstated_spending).values(since=since).on_conflict_do_nothing())


async def state_spending(log: Log, micros: int) -> LedgerRestated:
    if (since := await unstated_since(log.connection)) is None:
        raise Conflict(
            "No restore is waiting to be told what was spent.",
            "Nothing was changed.",
            commands=["status"],
        )
    shares = (await read_parameters(log.connection)).caps.shares
    stated = LedgerRestated(since=since, micros=_shared_out(micros, shares))
    await log.append(stated)
    await log.connection.execute(unstated_spending.delete())
    return stated


def _shared_out(micros: int, shares: Shares) -> dict[SubCap, int]:
    """A bill does not say whose calls they were, so each sub-cap bears its share."""
    percents: dict[SubCap, int] = shares.model_dump(by_alias=False)  # type: ignore[assignment]
    parts = {name: micros * n // (sum(percents.values()) or 1) for name, n in percents.items()}
    parts["cognition"] += micros - sum(parts.values())
    return {name: part for name, part in parts.items() if part}
