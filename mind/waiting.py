"""How long an open thought is likely to wait, or why it is not moving."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Final

from contract.vocabulary import ROLE_NEEDED, THINKING_ROLES, Hindrance, ModelRole, Stage

_INTAKE_SECONDS: Final = 5


@dataclass(frozen=True)
class Outlook:
    """The world's pace, and what it lacks."""

    awake: bool
    staffed: Collection[ModelRole]
    reachable: Collection[ModelRole]
    affordable: Collection[ModelRole]
    promotions: int
    tick: int
    usual_tick_seconds: int
    # None between ticks.
    open_tick_seconds: int | None
    held: bool = False
    intake_held: bool = False

    @property
    def unstaffed(self) -> list[ModelRole]:
        """Of the roles that a verdict needs."""
        return [role for role in THINKING_ROLES if role not in self.staffed]

    @property
    def unreachable(self) -> list[ModelRole]:
        return [r for r in THINKING_ROLES if r in self.staffed and r not in self.reachable]


def hindrance(stage: Stage, outlook: Outlook) -> Hindrance | None:
    if outlook.held or (outlook.intake_held and stage in ("moderating", "assessing")):
        return "held"
    if not outlook.awake:
        return "starting"
    stages = list(ROLE_NEEDED)
    for role in (ROLE_NEEDED[each] for each in stages[stages.index(stage) :]):
        if role not in outlook.staffed:
            return "unstaffed"
        if role not in outlook.reachable:
            return "unreachable"
        if role not in outlook.affordable and stage != "deliberating":
            return "no_budget"
    return None


def seconds_to_verdict(stage: Stage, ahead: int, outlook: Outlook) -> int:
    usual, elapsed = outlook.usual_tick_seconds, outlook.open_tick_seconds
    rest_of_tick = 0 if elapsed is None else max(usual - elapsed, 1)
    if stage == "deliberating":
        return rest_of_tick
    until_next_tick = max(rest_of_tick, 0 if stage == "pooled" else _INTAKE_SECONDS)
    return until_next_tick + (ahead // outlook.promotions + 1) * usual
