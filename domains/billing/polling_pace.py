"""When Stripe is read between scheduled polls, and how that stays inside its read allowance."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil
from typing import Final

from substrate.settings.payments import Stripe

# Stripe allows 500 reads for each transaction over 30 days, and at least this many.
LEAST_ALLOWANCE: Final = 10_000
READS_PER_PAYMENT: Final = 500
ALLOWANCE_DAYS: Final = 30
EXPECTED_FOR: Final = timedelta(minutes=10)
AWAITED_FOR: Final = timedelta(seconds=20)
_USED_PERCENT: Final = 90
# Most who follow a link never pay. The rest of the quick polls are kept for those who come back.
_HOPEFUL_PERCENT: Final = 75
# So that one day's idle clicking cannot use up the whole month's quick polls.
_DAYS_TO_USE_IT_UP: Final = 10
_DAY_SECONDS: Final = 86_400


@dataclass(frozen=True)
class Polling:
    """When Stripe was last read, and whether a payment is awaited."""

    attempted_at: datetime | None = None
    read_until: datetime | None = None
    swept_at: datetime | None = None
    sweep_wanted: bool = True
    failures: int = 0
    failure: str | None = None
    live: bool = True
    expected_until: datetime | None = None
    awaited_until: datetime | None = None

    @property
    def expected(self) -> bool:
        return self._has_not_reached(self.expected_until)

    @property
    def awaited(self) -> bool:
        return self._has_not_reached(self.awaited_until)

    def _has_not_reached(self, until: datetime | None) -> bool:
        return bool(self.attempted_at and until and self.attempted_at < until)


@dataclass(frozen=True)
class Usage:
    """Over the last 30 days. Extra reads are those made between scheduled polls."""

    payments: int
    extra: int
    extra_today: int


def scheduled_reads(settings: Stripe) -> int:
    """In 30 days: one for each poll, and each day's sweep of the links, refunds and disputes."""
    polls = ceil(_DAY_SECONDS / max(settings.poll_seconds, 1))
    return ALLOWANCE_DAYS * (polls + 2 * len(settings.links) + 2)


def is_due(state: Polling, settings: Stripe, at: datetime) -> bool:
    """Whether a poll is wanted ahead of the schedule."""
    if state.attempted_at is None:
        return True
    waited = (at - state.attempted_at).total_seconds()
    if state.failures:
        pause = settings.quick_poll_seconds * 2.0 ** min(state.failures - 1, 20)
        return pause <= waited and pause < settings.poll_seconds
    likely = state.expected or state.awaited
    return state.sweep_wanted or (likely and waited >= settings.quick_poll_seconds)


def can_spare(usage: Usage, settings: Stripe, *, awaited: bool) -> bool:
    allowance = max(LEAST_ALLOWANCE, READS_PER_PAYMENT * usage.payments)
    spare = allowance * _USED_PERCENT // 100 - scheduled_reads(settings)
    if not awaited:
        spare = spare * _HOPEFUL_PERCENT // 100
    return usage.extra < spare and usage.extra_today < spare // _DAYS_TO_USE_IT_UP


def is_confirming(state: Polling, settings: Stripe, at: datetime) -> bool:
    """Whether a payment made now can be counted on to be seen."""
    stale = timedelta(seconds=2 * settings.poll_seconds + 60)
    return not state.failures and state.read_until is not None and at - state.read_until < stale
