"""When a forge is tried again after it has failed, and the record of that for `doctor`."""

import logging
from collections.abc import Awaitable, Callable, Hashable
from datetime import datetime, timedelta
from typing import Final

from contract.errors import Human42Error, InvalidRequest
from domains.changes.mirror.state import MirrorState, note_mirror, read_mirror
from substrate.db.database import Database
from substrate.db.log import now
from substrate.forges.api import Halted, Refused

ROUND_SECONDS: Final = 10
LONGEST_PAUSE_SECONDS: Final = 600

_log = logging.getLogger(__name__)


class Retries:
    """For one repository, whose row in `mirrors` is `key`."""

    def __init__(self, database: Database, key: str) -> None:
        self._database = database
        self._key = key
        self._pause_seconds = ROUND_SECONDS
        # What the forge refused is set aside for a while, so that it holds up nothing else.
        self._refused: dict[Hashable, tuple[datetime, Refused]] = {}

    async def run(self, one_round: Callable[[MirrorState], Awaitable[None]]) -> None:
        """Unless the forge is being left in peace, or another broker is at it."""
        # Two brokers would each open the same issue.
        async with self._database.advisory_lock(f"forge {self._key}") as alone:
            if alone:
                await self._run(one_round)

    def is_set_aside(self, act: Hashable) -> bool:
        return act in self._refused

    async def attempt(self, act: Hashable, doing: Awaitable[None]) -> None:
        try:
            await doing
        except Refused as refusal:
            self._refused[act] = now() + timedelta(seconds=LONGEST_PAUSE_SECONDS), refusal

    async def _run(self, one_round: Callable[[MirrorState], Awaitable[None]]) -> None:
        async with self._database.autocommit() as connection:
            state = await read_mirror(connection, self._key)
        if state.paused_until and now() < state.paused_until:
            return
        self._refused = {act: each for act, each in self._refused.items() if now() < each[0]}
        try:
            await one_round(state)
        except (Halted, Refused, InvalidRequest) as error:
            asked = error.wait_seconds if isinstance(error, Halted) else 0
            until = now() + timedelta(seconds=max(asked, self._pause_seconds))
            self._pause_seconds = min(2 * self._pause_seconds, LONGEST_PAUSE_SECONDS)
            await self._record(state, error, until)
        else:
            self._pause_seconds = ROUND_SECONDS
            await self._record(state, next((why for _, why in self._refused.values()), None), None)

    async def _record(
        self, state: MirrorState, error: Human42Error | None, until: datetime | None
    ) -> None:
        failure = error and str(error)
        if (failure, until) == (state.failure, state.paused_until):
            return
        if error and failure != state.failure:
            _log.warning("a forge is behind", exc_info=error)
        async with self._database.transaction() as connection:
            await note_mirror(
                connection,
                self._key,
                failure=failure,
                failed_at=error and now(),
                paused_until=until,
            )
