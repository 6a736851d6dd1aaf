"""When a mind that is left alone may think of something by itself."""

from dataclasses import dataclass
from typing import Final

_FULL_ENOUGH_PERCENT: Final = 75
_DOUBLINGS_MAX: Final = 20


@dataclass(frozen=True)
class IdleTime:
    """For how long the mind has had nothing to think about."""

    open_thoughts: int
    seconds: float
    # Daydreams since a person last sent a thought.
    streak: int
    on_local_models: bool
    can_promote: bool
    # The allowance: when full, and after one more committee at its worst.
    full_micros: int
    left_micros: int


def seconds_until_daydream(
    quiet: IdleTime, min_seconds: float, longest_seconds: float
) -> float | None:
    """On the owner's own machine the pause doubles each time, so that its fans come to rest."""
    short = 100 * quiet.left_micros < _FULL_ENOUGH_PERCENT * quiet.full_micros
    if quiet.open_thoughts or not quiet.can_promote or short:
        return None
    doublings = min(quiet.streak, _DOUBLINGS_MAX) if quiet.on_local_models else 0
    pause = min(min_seconds * (1 << doublings), max(longest_seconds, min_seconds))
    return max(pause - quiet.seconds, 0)
