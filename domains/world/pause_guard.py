"""What a process asks before it starts any work: has the owner stopped or paused this?"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Final

from contract.control import IncidentView
from contract.errors import Unavailable
from contract.steps import RUNNER_QUEUE
from contract.wording.control_wording import state
from domains.world.queries import open_incidents
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.kill_switch import killed_at
from substrate.probation import on_probation
from substrate.settings.folders import Folders

# The log is read at most this often, so whoever logs a hold waits this long before relying on it.
LEASE_SECONDS: Final = 0.25


class Held(Unavailable):
    """The owner has paused or killed the queue that the work is on."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, "Let it carry on with `human42 resume`.", commands=["resume"])


class PauseGuard:
    """Check it before starting work, so that `pause` and `kill` apply to that work."""

    def __init__(self, database: Database, folders: Folders) -> None:
        self._database = database
        self._folders = folders
        self._known: Sequence[IncidentView] = ()
        self._read_at = float("-inf")
        self._reading = asyncio.Lock()

    async def is_killed(self) -> bool:
        if killed_at(self._folders):
            return True
        with suppress(DatabaseUnavailable):
            await self._renew()
        return any(each.open and each.kind == "killed" for each in self._known)

    async def check(self, queue: str) -> None:
        if held := await self.holding(queue):
            raise held

    async def holding(self, queue: str) -> Held | None:
        if on_probation():
            # The canary needs the runner, and no other job gets past the engine to reach it.
            return None if queue == RUNNER_QUEUE else Held("The release is on probation.")
        # The switch comes first, as the database may be down, and last, as reading that takes time.
        if not killed_at(self._folders):
            await self._renew()
        if killed_at(self._folders):
            return Held("The owner has stopped the mind.")
        return next((Held(state(each)) for each in self._known if each.holds(queue)), None)

    async def wait(self, queue: str, seconds: float) -> Held | None:
        """Returns as soon as the queue is free, or else with what still holds it."""
        deadline = time.monotonic() + seconds
        while (held := await self.holding(queue)) and time.monotonic() < deadline:
            await asyncio.sleep(LEASE_SECONDS)
        return held

    async def _renew(self) -> None:
        fresh_from = time.monotonic() - LEASE_SECONDS
        async with self._reading:
            if self._read_at < fresh_from:
                began = time.monotonic()
                async with self._database.autocommit() as connection:
                    self._known = await open_incidents(connection)
                self._read_at = began
