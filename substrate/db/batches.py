"""Lets requests that come together share their round trips to the database, and its commit."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, TypeVar

from substrate.db.connecting import DatabaseUnavailable

Entry = TypeVar("Entry")
Result = TypeVar("Result")
# Temporal hands out seats a few milliseconds apart. An entry that comes alone never waits.
_LULL_SECONDS = 0.005
_GATHERINGS_MAX = 4
# A connection that went dead without a word must not hold up all that come after it.
_LONGEST_SECONDS = 90


class Batches(Generic[Entry, Result]):
    """Works on one batch at a time. The next is whatever arrived meanwhile.

    An entry's work begins after it was added, so a batch is never staler than a query of its own.
    """

    def __init__(
        self,
        work: Callable[[Sequence[Entry]], Awaitable[Sequence[Result]]],
        longest_seconds: float = _LONGEST_SECONDS,
    ) -> None:
        self._work = work
        self._longest_seconds = longest_seconds
        self._waiting: dict[asyncio.Future[Result], Entry] = {}
        self._last_added_at = 0.0
        self._working: asyncio.Task[None] | None = None

    def add(self, entry: Entry) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        done: asyncio.Future[Result] = loop.create_future()
        self._waiting[done], self._last_added_at = entry, loop.time()
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._drain())
        return done

    async def _drain(self) -> None:
        while batch := self._waiting:
            self._waiting = {}
            try:
                results = await self._in_time(list(batch.values()))
            except Exception as error:
                for done in batch:
                    if not done.cancelled():
                        done.set_exception(error)
            else:
                for done, result in zip(batch, results, strict=True):
                    if not done.cancelled():
                        done.set_result(result)
            await self._gather()

    async def _gather(self) -> None:
        """Waits a little for as long as more keep coming."""
        for _ in range(_GATHERINGS_MAX):
            quiet_seconds = asyncio.get_running_loop().time() - self._last_added_at
            if not self._waiting or quiet_seconds >= _LULL_SECONDS:
                return
            await asyncio.sleep(_LULL_SECONDS - quiet_seconds)

    async def _in_time(self, entries: Sequence[Entry]) -> Sequence[Result]:
        try:
            async with asyncio.timeout(self._longest_seconds):
                return await self._work(entries)
        except TimeoutError:
            raise DatabaseUnavailable from None


def columns_of(entries: Sequence[object], *names: str) -> dict[str, Any]:
    """An array for each attribute, which `unnest` turns back into rows."""
    return {name: [getattr(each, name) for each in entries] for name in names}
