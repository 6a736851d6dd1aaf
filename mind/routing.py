"""Which models a call may go to, and in what order."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Final

from contract.parameters import ModelCard
from contract.vocabulary import Failure, ModelRole, ModelState

FAILOVER_TICKS: Final = 10
_FAILOVER_PERCENT: Final = 10
_FAILOVER_MIN_REPLIES: Final = 10
_LAST_RESORT: Final = 3


@dataclass(frozen=True)
class Trouble:
    """Why a model is set aside, and since when."""

    state: ModelState
    reason: Failure
    since: datetime


# By model name. One that is well has no entry.
Troubles = Mapping[str, Trouble]


def is_out(model: ModelCard, troubles: Troubles) -> bool:
    return _tier(model, troubles) == _LAST_RESORT


def first_choices(
    models: Sequence[ModelCard], role: ModelRole, troubles: Troubles
) -> list[ModelCard]:
    """The sound models or, if there are none, those failed over, or else those on standby."""
    able = [model for model in models if role in model.roles and not is_out(model, troubles)]
    best = min((_tier(model, troubles) for model in able), default=0)
    return [model for model in able if _tier(model, troubles) == best]


def route(
    models: Sequence[ModelCard],
    role: ModelRole,
    troubles: Troubles,
    *,
    answered: Collection[str] = (),
    assigned: str | None = None,
    fit_milli: Mapping[str, int] | None = None,
) -> list[ModelCard]:
    """A model whose reply is on record goes first. Equals keep the order of the registry."""
    return sorted(
        (model for model in models if role in model.roles),
        key=lambda model: (
            model.name not in answered,
            is_out(model, troubles),
            model.name != assigned,
            _tier(model, troubles),
            -(fit_milli or {}).get(model.name, 0),
        ),
    )


def fails_over(replies: int, invalid: int) -> bool:
    """Given a model's replies over the last FAILOVER_TICKS ticks."""
    return replies >= _FAILOVER_MIN_REPLIES and 100 * invalid > _FAILOVER_PERCENT * replies


def _tier(model: ModelCard, troubles: Troubles) -> int:
    trouble = troubles.get(model.name)
    if trouble and trouble.state != "failed_over":
        return _LAST_RESORT
    return 2 if model.standby else 1 if trouble else 0
