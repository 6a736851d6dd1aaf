"""Reserve, then settle. A call's row is both its reservation and its record."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any, Final, Literal

from sqlalchemy import select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import call_digest
from contract.events import CallRecorded, ProviderSuspended
from contract.parameters import Caps, ModelCard
from contract.vocabulary import Failure
from domains.budget.calls import calls_in_the_last_hour, purse_spent_micros
from domains.budget.queries import LOGGED_MONEY, books_of, days_of
from domains.budget.tables import CallRow, calls, suspensions
from mind.allowance import Books, admits, holding
from substrate.db.batches import columns_of
from substrate.db.log import Log, now
from substrate.db.texts import new_id, new_salt
from substrate.llm.call_context import CallContext

_PUBLIC: Final = frozenset(CallRecorded.model_fields)
_LOCK: Final = text("""
    SELECT pg_advisory_xact_lock(hashtext('ledger')), ARRAY(SELECT provider FROM suspensions),
        EXISTS (TABLE unstated_spending)
""")
_HELD_MONEY: Final = """
    SELECT 'held', sub_cap, sum(micros)::bigint,
        coalesce(sum(micros) FILTER (WHERE day = :today), 0)::bigint, NULL
    FROM calls, coalesce(cost_micros, reserved_micros) AS micros
    WHERE NOT logged AND day >= :first GROUP BY sub_cap
"""
# One statement, so that a call which is being logged meanwhile is counted exactly once.
_BOOKS: Final = text(f"{LOGGED_MONEY} UNION ALL {_HELD_MONEY}")
_RESERVE: Final = text("""
    INSERT INTO calls (id, key, purpose, role, sub_cap, model, provider, thought, tick, agent,
        decision, purse, quotes, sealed, request, salt, day, reserved_micros, issued_at, deadline)
    VALUES (:id, :key, :purpose, :role, :sub_cap, :model, :provider, :thought, :tick, :agent,
        :decision, :purse, :quotes, :sealed, :request, :salt, :day, :reserved_micros, :issued_at,
        :deadline)
""")
_SETTLE: Final = text("""
    UPDATE calls SET outcome = told.outcome, reply = told.reply, returned_at = told.returned_at,
        cost_micros = coalesce(told.cost_micros, reserved_micros),
        logged = NOT sealed OR EXISTS (
            SELECT FROM ballots WHERE closed AND (tick, thought) = (calls.tick, calls.thought)
        )
    FROM unnest(
        CAST(:call AS text[]), CAST(:outcome AS text[]), CAST(:reply AS text[]),
        CAST(:cost_micros AS bigint[]), CAST(:returned_at AS timestamptz[])
    ) AS told (id, outcome, reply, cost_micros, returned_at)
    WHERE calls.id = told.id AND calls.outcome IS NULL RETURNING calls.*
""")
_UNSEAL: Final = text("""
    UPDATE calls SET logged = true FROM ballots
    WHERE NOT logged AND outcome IS NOT NULL
        AND closed AND (ballots.tick, ballots.thought) = (calls.tick, calls.thought)
    RETURNING calls.*
""")


@dataclass(frozen=True, repr=False)
class Reservation:
    """The most that a call can cost, set aside before it is sent."""

    call_context: CallContext
    model: ModelCard
    purpose: str
    request: str
    micros: int
    lifetime: timedelta
    call: str = field(default_factory=new_id)


@dataclass(frozen=True, repr=False)
class Settlement:
    """How a call ended, and what it really cost."""

    call: str
    outcome: Literal["ok"] | Failure
    reply: str | None = None
    # None is unknown, and is charged in full.
    cost_micros: int | None = None
    returned_at: datetime = field(default_factory=now)

    def __post_init__(self) -> None:
        if self.cost_micros is not None and self.cost_micros < 0:
            raise ValueError("a call cannot earn money")


async def reserve(
    connection: AsyncConnection, wanted: Sequence[Reservation], caps: Caps
) -> list[Failure | None]:
    """For each in turn, why it was refused, or None if it may now be sent."""
    _, suspended, restored = (await connection.execute(_LOCK)).one()
    at = now()
    paid = any(each.micros for each in wanted)
    books = books_of(await connection.execute(_BOOKS, days_of(at)) if paid else (), caps, at)
    sent: Counter[str] = Counter()
    for model in {each.model for each in wanted if each.model.requests_per_hour}:
        sent[model.name] = await calls_in_the_last_hour(connection, model)
    purses: Counter[str | None] = Counter()
    for purse in {each.call_context.purse for each in wanted if each.micros}:
        purses[purse] = await purse_spent_micros(connection, purse) if purse else 0
    refusals: list[Failure | None] = []
    granted = []
    for each in wanted:
        call_context, model = each.call_context, each.model
        if model.provider in suspended or model.name in suspended:
            refusals.append("suspended")
        elif each.micros and restored:
            refusals.append("restored")
        elif each.micros and not _fits(each, books, purses[call_context.purse]):
            refusals.append("no_budget")
        elif model.requests_per_hour and sent[model.name] >= model.requests_per_hour:
            refusals.append("hourly_budget")
        else:
            refusals.append(None)
            granted.append(_row(each, at))
            books = holding(books, call_context.sub_cap, each.micros)
            sent[model.name] += 1
            purses[call_context.purse] += each.micros
    if granted:
        await connection.execute(_RESERVE, granted)
    return refusals


async def settle(connection: AsyncConnection, settlements: Sequence[Settlement]) -> None:
    """Closes each reservation, once, and suspends a model that billed more than one."""
    columns = columns_of(settlements, *vars(settlements[0]))
    rows = (await connection.execute(_SETTLE, columns)).all()
    await _log(connection, [row for row in rows if row.logged])
    for row in (row for row in rows if row.cost_micros > row.reserved_micros):
        log = await Log.lock(connection)
        suspension = ProviderSuspended(provider=row.provider, model=row.model, call=row.id)
        if suspension.subject not in set(await connection.scalars(select(suspensions.c.provider))):
            await log.append(suspension)


async def log_unsealed_calls(connection: AsyncConnection) -> None:
    """Call it before taking the log's lock, which settling too takes after its calls' rows."""
    await _log(connection, (await connection.execute(_UNSEAL)).all())


async def overdue_calls(connection: AsyncConnection, at: datetime) -> list[str]:
    """Reservations that outlived their call: the process that made them must have died."""
    open_calls = select(calls.c.id).where(~calls.c.logged, calls.c.outcome.is_(None))
    return list(await connection.scalars(open_calls.where(calls.c.deadline < at)))


def _fits(wanted: Reservation, books: Books, purse_spent: int) -> bool:
    call_context = wanted.call_context
    in_purse = (
        call_context.purse_micros is None
        or purse_spent + wanted.micros <= call_context.purse_micros
    )
    return in_purse and admits(
        books, call_context.sub_cap, wanted.micros, begun=call_context.seated
    )


def _row(reservation: Reservation, at: datetime) -> dict[str, Any]:
    return vars(reservation.call_context) | {
        "id": reservation.call,
        "purpose": reservation.purpose,
        "model": reservation.model.id,
        "provider": reservation.model.provider,
        "quotes": list(reservation.call_context.quotes),
        "request": reservation.request,
        "salt": new_salt(),
        "day": at.date(),
        "reserved_micros": reservation.micros,
        "issued_at": at,
        "deadline": at + reservation.lifetime,
    }


async def _log(connection: AsyncConnection, rows: Sequence[CallRow]) -> None:
    if rows:
        log = await Log.lock(connection)
        await log.extend([_record(row) for row in sorted(rows, key=attrgetter("returned_at"))])


def _record(row: CallRow) -> CallRecorded:
    digest = call_digest(row.salt, row.request, row.reply)
    public = {name: getattr(row, name) for name in _PUBLIC if hasattr(row, name)}
    if row.decision:
        public["purpose"] = "decision"
    return CallRecorded(call=row.id, digest=digest, **public)
