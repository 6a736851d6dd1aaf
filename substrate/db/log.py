"""The one way to append, and the ways to read back."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol, Self

from pydantic_core import from_json
from sqlalchemy import exists, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import Event, canonical_bytes, chain_hash
from contract.errors import InvalidRequest
from contract.events import Payload
from contract.text import printable
from substrate.db.database import Database
from substrate.db.projections import LogPosition, project
from substrate.db.tables import EventRow, events, log_head

EVENTS_PER_PAGE_MAX = 1000
_LOCK_HEAD = text("SELECT seq, hash FROM lock_head()")
_APPEND = text("INSERT INTO events (canonical, hash, key) VALUES (:canonical, :hash, :key)")


def now() -> datetime:
    """To the millisecond, as the log writes it."""
    moment = datetime.now(UTC)
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


@dataclass
class Log:
    """Holds the head's lock until its transaction ends, so what it reads cannot change under it."""

    connection: AsyncConnection
    seq: int
    hash: str

    @classmethod
    async def lock(cls, connection: AsyncConnection) -> Self:
        head = (await connection.execute(_LOCK_HEAD)).one()
        return cls(connection, head.seq, head.hash)

    async def append(self, payload: Payload, *, key: str | None = None) -> None:
        """`key` names an act that may happen only once; the database refuses a second."""
        await self.extend([payload], keys=[key])

    async def extend(self, payloads: Sequence[Payload], *, keys: Sequence[str | None] = ()) -> None:
        at, extended, rows = now(), self.hash, []
        placed = [(each, LogPosition(seq, at)) for seq, each in enumerate(payloads, self.seq + 1)]
        for (payload, place), key in zip(placed, keys or [None] * len(placed), strict=True):
            canonical = canonical_bytes(place.seq, place.at, payload)
            extended = chain_hash(extended, canonical)
            rows.append({"canonical": canonical, "hash": extended, "key": key})
        await self.connection.execute(_APPEND, rows)
        await project(placed, self.connection)
        self.seq, self.hash = self.seq + len(rows), extended


class Append(Protocol):
    """`Log.append`, or `append_once` for a caller that must not hold the lock meanwhile."""

    async def __call__(self, payload: Payload, *, key: str | None = None) -> None: ...


@asynccontextmanager
async def appending(database: Database) -> AsyncIterator[Log]:
    async with database.transaction() as connection:
        yield await Log.lock(connection)


async def append_once(database: Database, payload: Payload, *, key: str | None = None) -> None:
    """In a transaction of its own, and not at all if the log already has that key."""
    async with appending(database) as log:
        if not (key and await happened(log.connection, key)):
            await log.append(payload, key=key)


async def happened(connection: AsyncConnection, key: str) -> bool:
    return bool(await connection.scalar(select(exists().where(events.c.key == key))))


async def head_seq(connection: AsyncConnection) -> int:
    return int((await connection.execute(select(log_head.c.seq))).scalar_one())


@dataclass(frozen=True)
class EventFilter:
    types: Sequence[str] = ()
    agent: str | None = None
    thought: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    @classmethod
    def of(
        cls,
        types: Sequence[str],
        agent: str | None,
        thought: str | None,
        since: datetime | None,
        until: datetime | None,
    ) -> Self:
        """From what someone typed. A time with no zone is in UTC."""
        named = [name.strip() for each in types for name in each.split(",") if name.strip()]
        return cls(
            [printable(name) for name in named],
            agent and printable(agent).lower(),
            thought and printable(thought).lower(),
            _in_utc(since),
            _in_utc(until),
        )


def _in_utc(moment: datetime | None) -> datetime | None:
    if moment is None:
        return None
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise InvalidRequest("That time is out of range.", "Use a year from 2 to 9998.") from None


async def read_events(
    connection: AsyncConnection, wanted: EventFilter, *, after: int, limit: int
) -> list[Event]:
    query = select(events.c.canonical, events.c.hash).where(events.c.seq > after)
    if wanted.types:
        query = query.where(events.c.type.in_(wanted.types))
    if wanted.agent:
        query = query.where(events.c.agent == wanted.agent)
    if wanted.thought:
        query = query.where(events.c.thought == wanted.thought)
    if wanted.since:
        query = query.where(events.c.occurred_at >= wanted.since)
    if wanted.until:
        query = query.where(events.c.occurred_at <= wanted.until)
    rows = await connection.execute(query.order_by(events.c.seq).limit(limit))
    return [stored_event(row) for row in rows]


async def latest_event(connection: AsyncConnection, kind: type[Payload]) -> Event | None:
    its = select(events.c.canonical, events.c.hash).where(events.c.type == kind.event_type)
    row = (await connection.execute(its.order_by(events.c.seq.desc()).limit(1))).first()
    return stored_event(row) if row else None


def stored_event(row: EventRow) -> Event:
    return Event(**from_json(row.canonical), hash=row.hash)
