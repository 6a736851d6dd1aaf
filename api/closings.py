"""Wakes a request at the moment that its decision closes, so that it need not look often."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from contract.events import DecisionClosed
from domains.decisions.queries import open_decisions
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.waiting import is_set_within

# The connection is checked this often, and is given up if nobody is waiting by then.
_CHECK_SECONDS: Final = 10
_RECONNECT_SECONDS: Final = 1


class Closings:
    """One connection listens for all the requests of this process, and only while some wait."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._watchers: dict[asyncio.Event, str] = {}
        self._listener: asyncio.Task[None] | None = None

    @contextmanager
    def watching(self, decision: str) -> Iterator[asyncio.Event]:
        """Read the decision inside the block, or it could close unseen between the two."""
        self._watchers[closed := asyncio.Event()] = decision
        if self._listener is None or self._listener.done():
            self._listener = asyncio.create_task(self._keep_listening())
        try:
            yield closed
        finally:
            del self._watchers[closed]

    async def _keep_listening(self) -> None:
        while self._watchers:
            try:
                await self._listen()
            except DatabaseUnavailable:
                # Meanwhile each request still looks for itself, only less promptly.
                await asyncio.sleep(_RECONNECT_SECONDS)

    async def _listen(self) -> None:
        news = asyncio.Event()

        def heard(event_type: str) -> None:
            if event_type == DecisionClosed.event_type:
                news.set()

        async with self._database.listening(heard) as listener:
            while not listener.is_closed():
                news.clear()
                await self._wake_the_closed()
                if not await is_set_within(news, _CHECK_SECONDS) and not self._watchers:
                    return

    async def _wake_the_closed(self) -> None:
        # Taken first, since a decision that is asked during the query is missing from its rows.
        watchers = list(self._watchers.items())
        async with self._database.autocommit() as connection:
            still_open = set(await open_decisions(connection))
        for closed, decision in watchers:
            if decision not in still_open:
                closed.set()
