"""Keeps the hub up to date with the log, and does nothing while nobody is looking."""

import asyncio
import time
from typing import Final

from api.live.hub import Hub
from contract.live import LiveState
from contract.wording import thought_wording
from domains.observatory.queries import read_live_state, read_live_world
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.db.log import head_seq
from substrate.settings.folders import Folders
from substrate.settings.setup import read_setup

DIFF_SECONDS: Final = 0.1
# What is not in the log, such as a download's progress or an estimate, is read this often.
WORLD_SECONDS: Final = 1


class Feed:
    """Follows the log, and turns its changes into frames for the hub."""

    def __init__(self, database: Database, folders: Folders, *, takes_money: bool = False) -> None:
        self._takes_money = takes_money
        self.hub = Hub()
        self._database = database
        self._folders = folders
        self._state: LiveState | None = None
        self._head = -1
        self._read_at = self._world_read_at = float("-inf")
        self._reading = asyncio.Lock()

    @property
    def recent(self) -> bool:
        """Whether the hub's snapshot is good enough for a crowd."""
        young = time.monotonic() < self._read_at + WORLD_SECONDS
        return self._state is not None and (young or self._reading.locked())

    async def keep_up(self) -> None:
        if self.hub.observers:
            await self.current()

    async def current(self) -> LiveState:
        """However many ask, the log is read, and a diff sent, at most ten times a second."""
        async with self._reading:
            if self._state is None or time.monotonic() >= self._read_at + DIFF_SECONDS:
                state = await self._read()
                self._read_at = time.monotonic()
                if state is not self._state:
                    self.hub.publish(state.wire())
                self._state = state
            return self._state

    async def _read(self) -> LiveState:
        earlier = self._state
        try:
            async with self._database.snapshot() as connection:
                head = await head_seq(connection)
                unchanged = earlier if head == self._head else None
                if unchanged and time.monotonic() < self._world_read_at + WORLD_SECONDS:
                    return unchanged
                world = await read_live_world(
                    connection, read_setup(self._folders), takes_money=self._takes_money
                )
                if unchanged:
                    state = unchanged.model_copy(update={"world": world})
                else:
                    state = await read_live_state(connection, world, earlier)
        except DatabaseUnavailable:
            if earlier is None:
                raise
            world = earlier.world.model_copy(update={"activity": thought_wording.NO_DATABASE})
            return earlier.model_copy(update={"world": world})
        self._head, self._world_read_at = head, time.monotonic()
        return state
