"""A provider's concurrency limit, and how its time is shared among the kinds of work."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Final


class Work(IntEnum):
    """Of two kinds that have had the same part of their shares, the earlier goes first."""

    DECISION = 0
    COMMITTEE = 1
    INTAKE = 2
    BACKGROUND = 3


# Whatever else waits, a tick has over half of the time, and so takes under twice as long.
SHARES: Final = {Work.DECISION: 6, Work.COMMITTEE: 12, Work.INTAKE: 2, Work.BACKGROUND: 1}
# One decision by itself can hold up the rest only for its own length, so it goes before a tick.
LONE_DECISION_SHARE: Final = 48
# After this many turns out of order, one goes by the usual order.
FAVOURS_IN_A_ROW: Final = 3
# A sitting's next call comes a moment after its last, by way of Temporal. If its turn were not
# kept meanwhile, it would wait for a whole call of someone else's at every step.
KEPT_MAX_SECONDS: Final = 1
_SITTINGS: Final = (Work.DECISION, Work.COMMITTEE)


@dataclass(eq=False)
class _Turn:
    work: Work
    queue: str
    decision: str | None
    granted: asyncio.Event = field(default_factory=asyncio.Event)
    granted_at: float = 0
    # One that went out of order is not counted against its kind's share.
    favoured: bool = False
    # Set while it is only being kept for a call that has yet to come.
    lapsing: asyncio.TimerHandle | None = None


class FairSemaphore:
    """Limits a provider's calls at once. The kind that is furthest behind its share goes next.

    This is start-time fair queueing, so a kind saves up nothing while it has no call waiting. The
    calls of a `favoured` task queue go out of order, even those that were already waiting.
    """

    def __init__(
        self,
        concurrency: int,
        clock: Callable[[], float] = time.monotonic,
        favoured: Callable[[], Sequence[str]] = tuple,
    ) -> None:
        self._concurrency = concurrency
        self._clock = clock
        self._favoured = favoured
        self._favours = 0
        self._waiting: list[_Turn] = []
        self._held: list[_Turn] = []
        # By kind, the seconds for which it has held turns, divided by its share.
        self._used = dict.fromkeys(Work, 0.0)
        # The most that a kind had used when it was given a turn. Newcomers start from there.
        self._level = 0.0
        self._counted_at = clock()

    @asynccontextmanager
    async def take(
        self, work: Work, queue: str = "", decision: str | None = None
    ) -> AsyncIterator[None]:
        self._join(turn := _Turn(work, queue, decision))
        try:
            await turn.granted.wait()
            yield
        finally:
            self._leave(turn)

    def _join(self, turn: _Turn) -> None:
        self._count_time()
        if not any(each.work == turn.work for each in self._waiting):
            self._used[turn.work] = max(self._used[turn.work], self._level)
        for kept in self._held:
            if kept.lapsing and kept.work == turn.work:
                kept.lapsing.cancel()
                self._held.remove(kept)
                break
        if len(self._held) < self._concurrency:
            self._grant(turn)
        else:
            self._waiting.append(turn)

    def _leave(self, turn: _Turn) -> None:
        self._count_time()
        if not turn.granted.is_set():
            self._waiting.remove(turn)
            return
        self._held.remove(turn)
        if not self._waiting:
            if not self._held:
                # What was used while nobody else waited is not held against a kind later.
                self._level = max(self._used.values())
            return
        # A turn is kept for no longer than it was used, so a quick model is never left idle.
        seconds = min(self._counted_at - turn.granted_at, KEPT_MAX_SECONDS)
        to_keep = replace(turn, favoured=False) if seconds and self._may_go_on(turn) else None
        chosen = self._choose([*self._waiting, to_keep] if to_keep else self._waiting)
        if chosen is to_keep:
            chosen.lapsing = asyncio.get_running_loop().call_later(seconds, self._leave, chosen)
        else:
            self._waiting.remove(chosen)
        self._grant(chosen)

    def _may_go_on(self, ended: _Turn) -> bool:
        """Whether it was the last call of a sitting's step, which another step may follow."""
        is_last = not any(each.work == ended.work for each in (*self._held, *self._waiting))
        return is_last and ended.work in _SITTINGS and not ended.lapsing

    def _choose(self, turns: Sequence[_Turn]) -> _Turn:
        """No favour takes the turn of a decision, which somebody is waiting for."""

        def rank(turn: _Turn) -> tuple[float, Work]:
            return self._used[turn.work], turn.work

        usual = chosen = min(turns, key=rank)
        if self._favours < FAVOURS_IN_A_ROW and usual.work != Work.DECISION:
            queues = ([each for each in turns if each.queue == name] for name in self._favoured())
            chosen = min(next(filter(None, queues), [usual]), key=rank)
        chosen.favoured = chosen is not usual
        self._favours = self._favours + 1 if chosen.favoured else 0
        return chosen

    def _grant(self, turn: _Turn) -> None:
        if not turn.favoured:
            self._level = max(self._level, self._used[turn.work])
        self._held.append(turn)
        turn.granted_at = self._counted_at
        turn.granted.set()

    def _count_time(self) -> None:
        since, self._counted_at = self._counted_at, self._clock()
        # A workload's calls are of that kind too, but belong to no decision.
        theirs = {t.decision for t in (*self._held, *self._waiting) if t.work == Work.DECISION}
        decisions = theirs - {None}
        shares = SHARES | {Work.DECISION: LONE_DECISION_SHARE} if len(decisions) == 1 else SHARES
        for turn in self._held:
            if not turn.favoured:
                self._used[turn.work] += (self._counted_at - since) / shares[turn.work]
