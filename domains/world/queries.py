"""The world as a whole: its parameters, its tick, its processes and its incidents."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Final, Literal

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.control import HOLDS, IncidentList, IncidentView
from contract.errors import Unavailable
from contract.events import TickOpened
from contract.parameters import Parameters
from contract.text import Untrusted
from contract.vocabulary import Framing
from domains.committees.tables import ticks
from domains.world.tables import incidents, world
from mind.watchdog import covered_seconds
from substrate.db.log import now
from substrate.db.tables import events, presence, texts

Process = Literal["engine", "broker", "runner"]
# The mind thinks on without a runner.
PROCESSES: Final[tuple[Process, ...]] = ("engine", "broker")
PRESENCE_SECONDS: Final = 2
_ABSENT_AFTER: Final = timedelta(seconds=5 * PRESENCE_SECONDS)


@dataclass(frozen=True)
class LatestTick:
    opened: TickOpened
    triaged: bool
    # None while the tick is open.
    verdicts: int | None


async def read_parameters(connection: AsyncConnection) -> Parameters:
    recorded = await connection.scalar(select(world.c.parameters))
    if recorded is None:
        raise Unavailable("The world is still being made.", "Try again in a moment.")
    return Parameters.model_validate(recorded)


async def read_roster_commit(connection: AsyncConnection) -> str:
    return str((await connection.execute(select(world.c.roster_commit))).scalar_one())


async def read_framing(connection: AsyncConnection, name: Framing) -> Untrusted | None:
    current = select(world.c.framings[name].astext).scalar_subquery()
    body = await connection.scalar(select(texts.c.body).where(texts.c.id == current))
    return Untrusted(body) if body else None


async def latest_tick(connection: AsyncConnection) -> LatestTick | None:
    row = (await connection.execute(select(ticks).order_by(ticks.c.number.desc()).limit(1))).first()
    if row is None:
        return None
    return LatestTick(TickOpened.model_validate(row.opened), row.triaged, row.verdicts)


async def is_between_ticks(connection: AsyncConnection) -> bool:
    return (last := await latest_tick(connection)) is None or last.verdicts is not None


async def show_presence(connection: AsyncConnection, process: Process) -> None:
    await connection.execute(
        insert(presence)
        .values(process=process, seen_at=func.now())
        .on_conflict_do_update(index_elements=["process"], set_={"seen_at": func.now()})
    )


async def absent_processes(
    connection: AsyncConnection, wanted: Sequence[Process] = PROCESSES
) -> tuple[Process, ...]:
    recent = select(presence.c.process).where(presence.c.seen_at > func.now() - _ABSENT_AFTER)
    present = set(await connection.scalars(recent))
    return tuple(process for process in wanted if process not in present)


async def seconds_absent(connection: AsyncConnection, process: Process) -> int | None:
    """None while it is present, or if it has yet to start."""
    unseen: timedelta | None = await connection.scalar(
        select(func.now() - presence.c.seen_at).where(presence.c.process == process)
    )
    return int(unseen.total_seconds()) if unseen and unseen >= _ABSENT_AFTER else None


async def open_incidents(connection: AsyncConnection) -> list[IncidentView]:
    return await _lasting_past(connection, now())


async def is_held(connection: AsyncConnection, *queues: str) -> bool:
    return any(each.holds(queue) for each in await open_incidents(connection) for queue in queues)


async def list_incidents(
    connection: AsyncConnection, since: datetime, until: datetime
) -> IncidentList:
    found = [each for each in await _lasting_past(connection, since) if each.since <= until]

    def seconds(*, held: bool) -> int:
        return covered_seconds(
            (max(each.since, since), min(each.until or until, until))
            for each in found
            if (each.kind in HOLDS) == held
        )

    return IncidentList(
        since=since,
        faulty_seconds=seconds(held=False),
        held_seconds=seconds(held=True),
        incidents=tuple(found),
    )


async def _lasting_past(connection: AsyncConnection, moment: datetime) -> list[IncidentView]:
    at = now()
    lasting = incidents.c.until.is_(None) | (incidents.c.until > moment)
    rows = await connection.execute(
        select(incidents).where(lasting).order_by(incidents.c.seq.desc())
    )
    return [
        IncidentView(
            id=row.seq,
            kind=row.kind,
            subject=row.subject,
            since=row.since,
            until=row.until,
            open=row.until is None or row.until > at,
            imposed_by=row.imposed_by,
        )
        for row in rows
    ]


async def read_world_id(connection: AsyncConnection) -> str:
    first: str | None = await connection.scalar(select(events.c.hash).where(events.c.seq == 1))
    if first is None:
        raise Unavailable("The world is still being made.", "Try again in a moment.")
    return first
