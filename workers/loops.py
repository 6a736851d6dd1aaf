"""The one helper for periodic work that cannot be a Temporal Schedule.

That is work which must go on while Temporal is down, which belongs to a process that has no
worker, or which somebody is waiting for by the second. All else is in `workers/schedules.py`.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

_log = logging.getLogger(__name__)


class Loop(NamedTuple):
    """Work to do again and again, and the pause between two runs."""

    work: Callable[[], Awaitable[object]]
    seconds: float


@dataclass
class FailureLog:
    """Logs the first, second, fourth, eighth and so on of a run of like failures."""

    what: str
    _streak: Counter[type[Exception]] = field(default_factory=Counter)

    @contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._streak[type(error)] += 1
            if (count := self._streak[type(error)]).bit_count() == 1:
                _log.warning("%s failed and will be retried (%d)", self.what, count, exc_info=True)
        else:
            self._streak.clear()


@asynccontextmanager
async def looping(*loops: Loop) -> AsyncIterator[None]:
    """Runs them for as long as the block lasts. Work that fails is simply done again."""
    running = [asyncio.create_task(_repeat(loop)) for loop in loops]
    try:
        yield
    finally:
        for each in running:
            each.cancel()
        await asyncio.gather(*running, return_exceptions=True)


async def _repeat(loop: Loop) -> NoReturn:
    failures = FailureLog(loop.work.__name__)
    while True:
        with failures.catching():
            await loop.work()
        await asyncio.sleep(loop.seconds)
