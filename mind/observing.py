"""When the queues are worth a model's look, and which of its suggestions are within bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Final

from contract.control import IncidentView, Queue
from contract.queues import (
    MODEL_QUEUES,
    Action,
    Load,
    ObservationView,
    Reading,
    Refusal,
    Suggestion,
    Symptom,
)

DAY: Final = timedelta(days=1)
LONGEST_MINUTES: Final[dict[Action, int]] = {"pause": 15, "prioritise": 30}
QUESTIONS_PER_DAY: Final = 48
PAUSED_PER_DAY: Final = timedelta(hours=1)
# After a pause or a priority of any queue, so that neither can be renewed or passed around.
REST: Final = timedelta(minutes=30)
AFTER_OWNERS_RESUME: Final = timedelta(hours=6)

_FIRST_GAP: Final = timedelta(minutes=5)
_LONGEST_GAP: Final = timedelta(hours=6)
_SLOW_SECONDS: Final = 300
_CROWD: Final = 10
_FAILED_RUNS: Final = 5

Symptoms = Mapping[Queue, Symptom]


@dataclass(frozen=True)
class RecentActions:
    """What the observer and the owner did in the last day. Its lists are newest first."""

    at: datetime
    observations: Sequence[ObservationView] = ()
    incidents: Sequence[IncidentView] = ()
    owner_resumed_at: datetime | None = None


def reading_of(
    queue: Queue, load: Load, holds: Sequence[IncidentView], *, prioritised: bool = False
) -> Reading:
    """A hold explains whatever piles up behind it, so that is no symptom."""
    by_owner = any(not each.imposed_by for each in holds)
    symptom: Symptom | None = None
    if not holds:
        symptom = _symptom(queue, load)
    elif not by_owner and any(each.subject == queue for each in holds):
        symptom = "paused"
    return Reading(
        queue=queue, symptom=symptom, held_by_owner=by_owner, prioritised=prioritised, load=load
    )


def _symptom(queue: Queue, load: Load) -> Symptom | None:
    # A backlog may be only the tasks of runs that have ended, so some run must be waiting too.
    waiting = load.backlog and load.queued
    # A worker whose slots are full does not poll.
    if waiting and not (load.pollers or load.running):
        return "no_worker"
    if load.failing or load.failed_runs >= _FAILED_RUNS:
        return "failing"
    # A step that waits for its turn at a model has started, as far as Temporal knows.
    crowded = queue in MODEL_QUEUES and load.running >= _CROWD
    if (waiting and load.oldest_seconds >= _SLOW_SECONDS) or (
        crowded and load.longest_running_seconds >= _SLOW_SECONDS
    ):
        return "clogged"
    return None


def symptoms_in(snapshot: Sequence[Reading]) -> dict[Queue, Symptom]:
    return {each.queue: each.symptom for each in snapshot if each.symptom}


def is_due(symptoms: Symptoms, past: RecentActions) -> bool:
    """The wait doubles for as long as the symptoms stay the same."""
    if not symptoms or len(past.observations) >= QUESTIONS_PER_DAY:
        return False
    if not past.observations:
        return True
    alike = len(list(takewhile(lambda each: each.symptoms == symptoms, past.observations)))
    gap: timedelta = min(_FIRST_GAP * 2 ** min(alike, 10), _LONGEST_GAP)
    return past.at >= past.observations[0].at + gap


def last_priority(observations: Sequence[ObservationView]) -> tuple[Queue, datetime] | None:
    """The queue that was last given priority, and until when."""
    for each in observations:
        if each.applied and each.suggestion and each.suggestion.action == "prioritise":
            return each.suggestion.queue, each.at + timedelta(minutes=each.suggestion.minutes)
    return None


def refusal_of(suggestion: Suggestion, symptoms: Symptoms, past: RecentActions) -> Refusal | None:
    action, queue = suggestion.action, suggestion.queue
    if any(each.holds(queue) and not each.imposed_by for each in past.incidents):
        return "owner_holds"
    if action == "resume":
        paused = (each.subject for each in past.incidents if each.open and each.imposed_by)
        return None if queue in paused else "not_its_pause"
    if action in LONGEST_MINUTES and not 1 <= suggestion.minutes <= LONGEST_MINUTES[action]:
        return "out_of_bounds"
    relieves_broker = (action, queue) == ("pause", "broker-intake") and "broker" in symptoms
    if queue not in symptoms and not relieves_broker:
        return "queue_is_well"
    if action == "pause":
        return _refusal_of_pause(timedelta(minutes=suggestion.minutes), past)
    if action == "prioritise":
        if queue not in MODEL_QUEUES:
            return "shares_no_model"
        if (last := last_priority(past.observations)) and past.at < last[1] + REST:
            return "too_soon"
    return None


def _refusal_of_pause(length: timedelta, past: RecentActions) -> Refusal | None:
    if past.owner_resumed_at and past.at < past.owner_resumed_at + AFTER_OWNERS_RESUME:
        return "owner_resumed"
    own = [(each.since, each.until) for each in past.incidents if each.imposed_by and each.until]
    if any(past.at < until + REST for _, until in own):
        return "too_soon"
    if sum((until - since for since, until in own), length) > PAUSED_PER_DAY:
        return "daily_limit"
    return None
