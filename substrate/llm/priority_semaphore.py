"""A provider's concurrency limit, and who goes next."""

import asyncio
import heapq
import itertools
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from enum import IntEnum
from typing import Final, NamedTuple

# Waiting this long makes up for one step of priority, so nothing waits for ever.
AGEING_SECONDS: Final = 120
# After this many turns out of order, one goes by the usual order.
FAVOURS_IN_A_ROW: Final = 3


class Priority(IntEnum):
    DECISION = 0
    COMMITTEE = 1
    INTAKE = 2
    BACKGROUND = 3


class _Waiter(NamedTuple):
    rank: float
    arrival: int
    priority: Priority
    turn: asyncio.Future[None]


class PrioritySemaphore:
    """Limits a provider's calls at once, and admits the most urgent first.

    The calls of a `favoured` task queue go out of order, even those that were already waiting.
    """

    def __init__(
        self,
        concurrency: int,
        clock: Callable[[], float] = time.monotonic,
        favoured: Callable[[], Sequence[str]] = tuple,
    ) -> None:
        self._free = concurrency
        self._clock = clock
        self._favoured = favoured
        self._favours = 0
        self._arrivals = itertools.count()
        self._waiting = defaultdict[str, list[_Waiter]](list)

    @asynccontextmanager
    async def take(self, priority: Priority, queue: str = "") -> AsyncIterator[None]:
        await self._wait(priority, queue)
        try:
            yield
        finally:
            self._pass_on()

    async def _wait(self, priority: Priority, queue: str) -> None:
        if self._free:
            self._free -= 1
            return
        turn = asyncio.get_running_loop().create_future()
        rank = self._clock() + priority * AGEING_SECONDS
        heapq.heappush(self._waiting[queue], _Waiter(rank, next(self._arrivals), priority, turn))
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._pass_on()
            raise

    def _pass_on(self) -> None:
        for waiters in self._waiting.values():
            while waiters and waiters[0].turn.cancelled():
                heapq.heappop(waiters)
        if firsts := {queue: waiters[0] for queue, waiters in self._waiting.items() if waiters}:
            heapq.heappop(self._waiting[self._next_queue(firsts)]).turn.set_result(None)
        else:
            self._free += 1

    def _next_queue(self, firsts: dict[str, _Waiter]) -> str:
        """No favour takes the turn of a decision, which somebody is waiting for."""
        usual = chosen = min(firsts, key=firsts.__getitem__)
        if self._favours < FAVOURS_IN_A_ROW and firsts[usual].priority != Priority.DECISION:
            chosen = next((queue for queue in self._favoured() if queue in firsts), usual)
        self._favours = 0 if chosen == usual else self._favours + 1
        return chosen
