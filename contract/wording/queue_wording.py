"""The substrate's fixed words about task queues, runs and the observer."""

from typing import Final

from contract.figures import counted
from contract.queues import Observation, Refusal, RunFailure, Suggestion, Symptom, Wait
from contract.wording.control_wording import span
from contract.wording.thought_wording import FAILURE

_SYMPTOM: Final[dict[Symptom, str]] = {
    "paused": "is under the observer's pause",
    "no_worker": "has no worker",
    "failing": "has work that keeps failing",
    "clogged": "is clogged",
}
_REFUSAL: Final[dict[Refusal, str]] = {
    "dry_run": "this is a dry run",
    "owner_holds": "the owner has a hold on it",
    "owner_resumed": "the owner has lately resumed work",
    "out_of_bounds": "that length is out of bounds",
    "queue_is_well": "that queue shows no trouble",
    "too_soon": "the last one is too recent",
    "daily_limit": "it would pass the daily limit on pauses",
    "not_its_pause": "that queue has no pause of the observer's",
    "shares_no_model": "that queue takes no turns at a model",
}


def symptoms(observation: Observation) -> str:
    found = observation.symptoms.items()
    return " ".join(f"The {queue} queue {_SYMPTOM[symptom]}." for queue, symptom in found)


def outcome(observation: Observation) -> str:
    if (suggestion := observation.suggestion) is None:
        return f"No suggestion came: {FAILURE[observation.failure or 'fault']}."
    if suggestion.action == "none":
        return "The model suggested waiting."
    fate = f"Not applied: {_REFUSAL[observation.refusal]}." if observation.refusal else "Applied."
    return f"The model suggested {_doing(suggestion)}. {fate}"


def title(applied: Suggestion) -> str:
    if applied.action == "alert":
        return f"The {applied.queue} queue needs a look"
    return f"The observer has {applied.action}d the {applied.queue} queue"


def _doing(suggestion: Suggestion) -> str:
    queue, length = suggestion.queue, counted(suggestion.minutes, "minute")
    return {
        "pause": f"pausing {queue} for {length}",
        "resume": f"resuming {queue}",
        "prioritise": f"giving {queue} priority for {length}",
        "alert": f"an alert about {queue}",
    }[suggestion.action]


def failure(failed: RunFailure) -> str:
    return f"{failed.kind}: {failed.message}" if failed.message else failed.kind


def step_name(step: str | None) -> str:
    return f"Step {step}" if step else "Its workflow code"


def wait(waiting: Wait) -> str:
    queue, lasted = waiting.queue, span(waiting.seconds)
    doing = {
        "queued": f"has waited {lasted} for a worker of {queue}",
        "running": f"has run for {lasted} on {queue}",
        "failing": f"is failing on {queue}, at attempt {waiting.attempt:,}",
        "held": f"is held on {queue}",
    }[waiting.state]
    before = f" Last failure: {failure(waiting.failure)}" if waiting.failure else ""
    return f"{step_name(waiting.step)} {doing}.{before}"
