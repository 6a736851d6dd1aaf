"""Computes the signals of the observatory, and says when a move in one could be chance."""

from dataclasses import dataclass
from typing import Final

from contract.render import Side
from contract.signals import ANSWERS_NEEDED, Signal, Winner
from mind.tasks import Task
from mind.triage import MILLI

_STANDARD_ERRORS: Final = 2
# The grader is asked only a few questions, so one slip would pass any margin.
_GRADERS_ANSWERS: Final = 2


@dataclass(frozen=True)
class Tally:
    """Visitors' answers under one renderer. One who could not tell is not correct."""

    correct: int = 0
    total: int = 0


def winner(outcome: str, in_favour: int, against: int) -> Winner | None:
    """None if the question would be unfair, as when most seats backed an idea that still fell."""
    if outcome == "graduated":
        return "for"
    return "against" if outcome == "abandoned" and against > in_favour else None


def measure_display(tally: Tally, task: Task | None, side: Side) -> dict[Signal, int]:
    """For the renderer on one side of a task's patch. What was not measured is left out."""
    signals: dict[Signal, int] = {}
    if tally.total >= ANSWERS_NEEDED:
        signals["comprehension"] = MILLI * tally.correct // tally.total
    if task and task.rendered and (measures := getattr(task.rendered, side)):
        signals["legibility"] = measures.legible_milli
    if task and task.render_grade:
        signals["grader_accuracy"] = task.render_grade.right_milli(side)
    return signals


def could_be_chance(signal: Signal, task: Task, before: Tally, after: Tally) -> bool:
    if signal == "comprehension":
        return not _differ(before, after)
    if signal == "grader_accuracy" and task.render_grade:
        gained = sum(each.after - each.before for each in task.render_grade.answers)
        return abs(gained) < _GRADERS_ANSWERS
    return False


def _differ(one: Tally, other: Tally) -> bool:
    """The pooled test of two proportions, squared and multiplied out to stay in integers."""
    total, correct = one.total + other.total, one.correct + other.correct
    gap = one.correct * other.total - other.correct * one.total
    spread = one.total * other.total * correct * (total - correct)
    return gap != 0 and gap**2 * total >= _STANDARD_ERRORS**2 * spread
