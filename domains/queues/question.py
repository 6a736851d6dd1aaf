"""What the observer asks a model, and how the answer is read."""

from collections.abc import Sequence
from typing import Final, get_args

from contract.control import Queue
from contract.queues import MODEL_QUEUES, Action, Reading, Suggestion, Symptom
from mind.observing import LONGEST_MINUTES
from substrate.llm import replies
from substrate.llm.by_schema import Json, Question, choice_of, object_of

_PURPOSE: Final = "observation"
_MAX_TOKENS: Final = 60
_SMALL_MODELS_MINUTES: Final = 10
# Far past every bound, so that too long a time is refused and never shortened into a valid one.
_MINUTES_READ_MAX: Final = 10**6


def about_all(snapshot: Sequence[Reading]) -> Question[Suggestion]:
    def parse(reply: Json) -> Suggestion:
        action: Action = replies.one_of(reply.get("action"), get_args(Action))
        if action == "none":
            return Suggestion(action=action, queue=_worst(snapshot).queue)
        timed = reply.get("minutes") if action in LONGEST_MINUTES else 0
        return Suggestion(
            action=action,
            queue=replies.one_of(reply.get("queue"), get_args(Queue)),
            minutes=replies.whole_number(timed, 0, _MINUTES_READ_MAX),
        )

    schema = object_of(
        action=choice_of(get_args(Action)),
        queue=choice_of(get_args(Queue)),
        minutes={"type": "integer", "minimum": 0, "maximum": max(LONGEST_MINUTES.values())},
    )
    facts = {"snapshot": snapshot, "longest": LONGEST_MINUTES}
    return Question(_PURPOSE, facts, schema, parse, _MAX_TOKENS)


def about_the_worst(snapshot: Sequence[Reading]) -> Question[Suggestion]:
    """A small model is at chance with numbers, so it only picks a word for one queue."""
    worst = _worst(snapshot)
    actions: list[Action] = ["none", "alert", "resume" if worst.symptom == "paused" else "pause"]
    if worst.symptom == "clogged" and worst.queue in MODEL_QUEUES and not worst.prioritised:
        actions.append("prioritise")

    def parse(reply: Json) -> Suggestion:
        action = replies.one_of(reply.get("action"), actions)
        minutes = _SMALL_MODELS_MINUTES if action in LONGEST_MINUTES else 0
        return Suggestion(action=action, queue=worst.queue, minutes=minutes)

    facts = {"reading": worst, "calls_models": worst.queue in MODEL_QUEUES}
    schema = object_of(action=choice_of(actions))
    return Question(_PURPOSE, facts, schema, parse, _MAX_TOKENS, framing=f"small/{_PURPOSE}")


def _worst(snapshot: Sequence[Reading]) -> Reading:
    return min(
        (each for each in snapshot if each.symptom),
        key=lambda each: (get_args(Symptom).index(each.symptom), -each.load.backlog),
    )
