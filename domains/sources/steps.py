"""The periodic round: polls each source that is due, and admits what is waiting."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Final

from sqlalchemy import Update, select

from contract import steps
from contract.chain import sha256_hex
from contract.errors import RateLimited
from contract.events import SourceLost, SourceRecovered
from domains.sources.admission import admit_next
from domains.sources.service import record_items, require_room
from domains.sources.tables import SourceRow, sources
from domains.world.pause_guard import PauseGuard
from substrate.db.database import Database
from substrate.db.log import Log, now
from substrate.db.texts import new_salt
from substrate.db.upserts import upsert
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from substrate.settings.sources import Source
from substrate.sources.items import Cursor, Item, Poll, SourceFailed
from substrate.sources.polling import poll_apart
from substrate.together import together

Poller = Callable[[Source, Path, Cursor | None], Awaitable[Poll]]

# By then a source with the usual pace has failed for a quarter of an hour.
FAILURES_BEFORE_ALERT: Final = 5
_FIRST_RETRY_SECONDS: Final = 60
_POLLS_AT_ONCE: Final = 4
# A feed's dates are often a few days early, so only what is older than this counts as old.
_DATES_SLACK: Final = timedelta(days=7)

_log = logging.getLogger(__name__)


class SourceSteps:
    def __init__(
        self, database: Database, settings: Settings, folders: Folders, poll: Poller = poll_apart
    ) -> None:
        self._database = database
        self._settings = settings
        self._home = folders.home
        self._pause_guard = PauseGuard(database, folders)
        self._poll = poll
        self._turns = asyncio.Semaphore(_POLLS_AT_ONCE)

    async def gather(self) -> None:
        """One round. A source that fails holds up no other."""
        # Two brokers would each poll.
        async with self._database.advisory_lock("sources") as alone:
            if alone:
                await together(map(self._tend, self._settings.sources))

    async def _tend(self, source: Source) -> None:
        state = await self._state(source)
        if source.is_polled and _is_due(source, state):
            async with self._turns:
                if not await self._is_held():
                    await self._take_poll(source, state)
        while not await self._is_held():
            if not await admit_next(self._database, source, state.salt, self._settings.intake):
                return

    async def _is_held(self) -> bool:
        return await self._pause_guard.holding(steps.SOURCES.queue) is not None

    async def _state(self, source: Source) -> SourceRow:
        """A source that now reads something else begins again, with a first poll."""
        read = source.kind, source.url, source.user, source.folder, source.repository, source.label
        address = sha256_hex(json.dumps(read).encode())
        its = select(sources).filter_by(name=source.name)
        async with self._database.transaction() as connection:
            if await connection.scalar(its.with_only_columns(sources.c.address)) != address:
                afresh = dict.fromkeys(("began_at", "cursor", "polled_at", "not_before"))
                key, changed = {"name": source.name}, afresh | {"address": address}
                await connection.execute(upsert(sources, key, changed, salt=new_salt()))
            state: SourceRow = (await connection.execute(its)).one()
        return state

    async def _take_poll(self, source: Source, state: SourceRow) -> None:
        try:
            async with self._database.autocommit() as connection:
                await require_room(connection, source.name)
            poll = await self._poll(source, self._home, state.cursor)
        except (SourceFailed, RateLimited) as error:
            return await self._note_failure(state, error)
        new, old = _new_and_old(poll.items, source.first_items, state.began_at)
        # The items and the cursor go together, so that a crash loses and repeats nothing.
        async with self._database.transaction() as connection:
            await record_items(connection, source.name, new, old)
            began_at = state.began_at or now()
            await connection.execute(
                _polled(state, cursor=poll.cursor, began_at=began_at, failures=0, failure=None)
            )
            if state.failures >= FAILURES_BEFORE_ALERT:
                await (await Log.lock(connection)).append(SourceRecovered(source=source.name))

    async def _note_failure(self, state: SourceRow, error: SourceFailed | RateLimited) -> None:
        if str(error) != state.failure:
            _log.warning("a source failed", exc_info=error, extra={"facts": {"source": state.name}})
        asked = timedelta(seconds=error.wait_seconds if isinstance(error, SourceFailed) else 0)
        failures = state.failures + 1
        async with self._database.transaction() as connection:
            await connection.execute(
                _polled(state, failures=failures, failure=str(error), not_before=now() + asked)
            )
            if failures == FAILURES_BEFORE_ALERT:
                await (await Log.lock(connection)).append(SourceLost(source=state.name))


def _polled(state: SourceRow, **changed: Any) -> Update:
    return sources.update().filter_by(name=state.name).values(polled_at=now(), **changed)


def _is_due(source: Source, state: SourceRow) -> bool:
    if state.polled_at is None:
        return True
    seconds = source.poll_seconds
    if state.failures:
        seconds = min(seconds, _FIRST_RETRY_SECONDS * 2 ** (state.failures - 1))
    due = state.polled_at + timedelta(seconds=seconds)
    return now() >= max(due, state.not_before or due)


def _new_and_old(
    found: Sequence[Item], first_items: int, began_at: datetime | None
) -> tuple[Sequence[Item], Sequence[Item]]:
    if began_at is None:
        cut = max(len(found) - first_items, 0)
        return found[cut:], found[:cut]
    # A feed may begin to show more of its archive.
    old = [i for i in found if i.published_at and i.published_at < began_at - _DATES_SLACK]
    return [
        i for i in found if not i.published_at or i.published_at >= began_at - _DATES_SLACK
    ], old
