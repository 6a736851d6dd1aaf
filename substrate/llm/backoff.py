"""Spaces out attempts at something that keeps failing. A restart forgets, and so tries at once."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Final

from contract.vocabulary import Failure
from substrate.db.log import now
from substrate.llm.failures import NoAnswer

_LONGEST_FREE_SECONDS: Final = 300
_LONGEST_BILLED_SECONDS: Final = 3600
_FORGOTTEN_AFTER: Final = timedelta(days=1)


@dataclass(frozen=True)
class _Setback:
    count: int
    until: datetime
    reason: Failure


class Backoff:
    def __init__(self, step_seconds: float) -> None:
        self._step_seconds = step_seconds
        self._setbacks: dict[str, _Setback] = {}

    def holding(self, key: str) -> Failure | None:
        """The last failure, while it is too soon to try again."""
        setback = self._setbacks.get(key)
        return setback.reason if setback and now() < setback.until else None

    def failed(self, key: str, failure: NoAnswer) -> None:
        count = self._setbacks[key].count + 1 if key in self._setbacks else 0
        longest = _LONGEST_BILLED_SECONDS if failure.maybe_billed else _LONGEST_FREE_SECONDS
        seconds = min(self._step_seconds * (2 ** min(count, 30) - 1), longest)
        until = now() + timedelta(seconds=max(seconds, failure.retry_after_seconds))
        self._setbacks[key] = _Setback(count, until, failure.reason)

    def clear(self, key: str) -> None:
        self._setbacks.pop(key, None)

    def forget_old(self) -> None:
        horizon = now() - _FORGOTTEN_AFTER
        self._setbacks = {key: s for key, s in self._setbacks.items() if s.until > horizon}
