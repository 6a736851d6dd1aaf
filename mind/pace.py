"""When the next tick starts."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class IdleState:
    """The world between two ticks."""

    pooled: int
    eligible: int
    person_newly_pooled: bool
    last_opened_at: datetime | None
    last_verdicts: int
    can_promote: bool
    hibernating: bool = False
    awaiting_grade: bool = False


def seconds_until_tick(idle: IdleState, now: datetime, min_seconds: float) -> float | None:
    """None while there is nothing to do. A wait that is counted in ticks is something."""
    if not (idle.pooled or idle.awaiting_grade) or idle.hibernating:
        return None
    if idle.last_opened_at is None or idle.person_newly_pooled:
        return 0
    if idle.last_verdicts and idle.eligible and idle.can_promote:
        return 0
    # The upper bound covers a clock that was set back.
    return min(max(min_seconds - (now - idle.last_opened_at).total_seconds(), 0), min_seconds)
