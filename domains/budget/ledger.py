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
from domains.budget.queries import books_of, days_of
from domains.budget.tables import CallRow, calls, suspensions
from mind.allowance import Books, admits, with_reservation
from substrate.db.batches import columns_of
from substrate.db.log import Log, now
from substrate.db.texts import new_id, new_salt
from substrate.llm.call_context import CallContext

_PUBLIC: Final = frozenset(CallRecorded.model_fields) - {"call", "digest"}
_MONEY: Final = ("spent", "drawn", "held")
_LOCK: Final = text("SELECT * FROM lock_ledger(:today, :first, :paid)")
_RESERVE: Final = text("""
    INSERT INTO calls (id, key, purpose, role, sub_cap, model, provider, thought, tick, agent,
        decision, purse, quotes, sealed, request, salt, day, reserved_micros, issued_at, deadline)
    VALUES (:id, :key, :purpose, :role, :sub_cap, :model, :provider, :thought, :tick, :agent,
        :decision, :purse, :quotes, :sealed, :request, :salt, :day, :reserved_micros, :issued_at,
        :deadline)
""")
# The log's lock comes after the calls' rows, and only if one of them is to be logged.
_SETTLE: Final = text("""
    SELECT * FROM settle_calls(:call, :outcome, :reply, :cost_micros, :returned_at) AS settled
    LEFT JOIN LATERAL (SELECT * FROM lock_head() WHERE settled.logged OFFSET 0) AS head ON true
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
    at, rows = await _lock(connection, paid=any(each.micros for each in wanted))
    suspended = {row.name for row in rows if row.kind == "suspended"}
    restored = any(row.kind == "restored" for row in rows)
    books = books_of((row for row in rows if row.kind in _MONEY), caps, at)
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
            books = with_reservation(books, call_context.sub_cap, each.micros)
            sent[model.name] += 1
            purses[call_context.purse] += each.micros
    if granted:
        await connection.execute(_RESERVE, granted)
    return refusals


async def settle(connection: AsyncConnection, settlements: Sequence[Settlement]) -> None:
    """Closes each reservation, once, and suspends a model that billed more than one."""
    columns = columns_of(settlements, *vars(settlements[0]))
    rows = (await connection.execute(_SETTLE, columns)).all()
    if logged := [row for row in rows if row.logged]:
        await Log(connection, logged[0].seq, logged[0].hash).extend(_records(logged))
    for row in (row for row in rows if row.cost_micros > row.reserved_micros):
        log = await Log.lock(connection)
        suspension = ProviderSuspended(provider=row.provider, model=row.model, call=row.id)
        if suspension.subject not in set(await connection.scalars(select(suspensions.c.provider))):
            await log.append(suspension)


async def log_unsealed_calls(connection: AsyncConnection) -> None:
    """Call it before taking the log's lock, which settling too takes after its calls' rows."""
    if rows := (await connection.execute(_UNSEAL)).all():
        await (await Log.lock(connection)).extend(_records(rows))


async def overdue_calls(connection: AsyncConnection, at: datetime) -> list[str]:
    """Reservations that outlived their call: the process that made them must have died."""
    open_calls = select(calls.c.id).where(~calls.c.logged, calls.c.outcome.is_(None))
    return list(await connection.scalars(open_calls.where(calls.c.deadline < at)))


async def _lock(connection: AsyncConnection, *, paid: bool) -> tuple[datetime, Sequence[Any]]:
    """The time at which the lock was had, and the books of that day."""
    while True:
        days = days_of(now())
        rows = (await connection.execute(_LOCK, days | {"paid": paid})).all()
        # Midnight may have passed during the wait.
        if days_of(at := now()) == days:
            return at, rows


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


def _records(rows: Sequence[CallRow]) -> list[CallRecorded]:
    return [_record(row) for row in sorted(rows, key=attrgetter("returned_at"))]


def _record(row: CallRow) -> CallRecorded:
    digest = call_digest(row.salt, row.request, row.reply)
    public = {name: getattr(row, name) for name in _PUBLIC}
    if row.decision:
        public["purpose"] = "decision"
    return CallRecorded(call=row.id, digest=digest, **public)
