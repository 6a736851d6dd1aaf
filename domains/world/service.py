"""Kill, pause and resume, as the command and the console both give them."""

import asyncio
import re
from contextlib import suppress
from datetime import timedelta
from typing import Final, cast, get_args

from contract.control import HOLDS, IncidentView, Queue
from contract.errors import Conflict, InvalidRequest, nearest
from contract.events import MindKilled, MindPaused, MindResumed
from domains.world.pause_guard import LEASE_SECONDS
from domains.world.queries import open_incidents
from substrate.db.database import Database
from substrate.db.log import Log, appending, now
from substrate.kill_switch import clear_kill_switch, killed_at, set_kill_switch
from substrate.settings.folders import Folders

LONGEST_PAUSE: Final = timedelta(days=30)
_UNIT_SECONDS: Final = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def duration_of(typed: str) -> timedelta:
    written = typed.replace(" ", "").lower()
    if not re.fullmatch(r"([0-9]{1,7}[smhd]){1,4}", written):
        raise InvalidRequest("That is not a length of time.", "Write it as 90s, 30m, 1h30m or 2d.")
    parts = re.findall(r"(\d+)(\D)", written)
    length = timedelta(seconds=sum(int(count) * _UNIT_SECONDS[unit] for count, unit in parts))
    if not timedelta() < length <= LONGEST_PAUSE:
        raise InvalidRequest(
            f"A pause lasts from a second to {LONGEST_PAUSE.days} days.",
            "To stop the mind with no end, use `human42 kill`.",
        )
    return length


def queue_of(typed: str | None) -> Queue | None:
    if typed is not None and typed not in get_args(Queue):
        raise InvalidRequest(
            f"There is no such queue: there are {', '.join(get_args(Queue))}.",
            f"Did you mean '{nearest(typed[:50], get_args(Queue))}'?",
        )
    return cast(Queue | None, typed)


async def record_switch(log: Log, folders: Folders) -> None:
    """Logs a switch that is thrown, which also stops workers that cannot see the file."""
    if (since := killed_at(folders)) and not await _is_killed(log):
        await log.append(MindKilled(since=min(since, now())))


async def kill_remotely(database: Database, folders: Folders) -> None:
    """By the log. A fork has a log of its own, so the switch is thrown too if it can be reached."""
    async with appending(database) as log:
        await log_kill(log, folders)
    await asyncio.sleep(LEASE_SECONDS)


async def log_kill(log: Log, folders: Folders) -> None:
    with suppress(OSError):
        set_kill_switch(folders)
    if not await _is_killed(log):
        await log.append(MindKilled(since=now()))


async def pause(database: Database, queue: Queue | None, length: timedelta) -> list[IncidentView]:
    """A second pause of the same thing replaces the first. Returns every hold."""
    async with appending(database) as log:
        holds = await log_pause(log, queue, length)
    await asyncio.sleep(LEASE_SECONDS)
    return holds


async def log_pause(log: Log, queue: Queue | None, length: timedelta) -> list[IncidentView]:
    await log.append(MindPaused(queue=queue, until=now() + length))
    return await _holds(log)


async def resume_all(database: Database, folders: Folders) -> list[IncidentView]:
    """Returns the holds that it lifted. A failure at any point leaves the mind held."""
    async with appending(database) as log:
        await record_switch(log, folders)
    async with appending(database) as log:
        await record_switch(log, folders)
        clear_kill_switch(folders)
        if lifted := await _holds(log):
            await log.append(MindResumed(incidents=tuple(each.id for each in lifted)))
    return lifted


async def end_pause(database: Database, queue: Queue | None) -> list[IncidentView]:
    """Of one queue, or of the mind as a whole. Returns the hold that it lifted."""
    async with appending(database) as log:
        lifted = [
            each for each in await _holds(log) if (each.kind, each.subject) == ("paused", queue)
        ]
        if not lifted:
            paused = f"{queue} queue has" if queue else "mind has"
            raise Conflict(
                f"The {paused} no pause of its own.", "See what is held.", commands=["status"]
            )
        await log.append(MindResumed(incidents=tuple(each.id for each in lifted)))
    return lifted


async def _holds(log: Log) -> list[IncidentView]:
    return [each for each in await open_incidents(log.connection) if each.kind in HOLDS]


async def _is_killed(log: Log) -> bool:
    return any(each.kind == "killed" for each in await _holds(log))
