"""The task queues and the workflow runs, as the owner is shown them, and as the observer is."""

from typing import Final, Literal

from pydantic import Field

from contract.control import IncidentView, Queue
from contract.shape import Instant, Shape
from contract.vocabulary import Failure

RunState = Literal[
    "running", "completed", "failed", "cancelled", "terminated", "timed_out", "continued"
]
WaitState = Literal["queued", "running", "failing", "held"]
# The most serious first. `paused` is the observer's own pause, which it may want to end.
Symptom = Literal["paused", "no_worker", "failing", "clogged"]
Action = Literal["none", "pause", "resume", "prioritise", "alert"]
# Why a suggestion was not applied.
Refusal = Literal[
    "dry_run",
    "owner_holds",
    "owner_resumed",
    "out_of_bounds",
    "queue_is_well",
    "too_soon",
    "daily_limit",
    "not_its_pause",
    "shares_no_model",
]

# Their calls take turns at the same models. The other queues compete for nothing.
MODEL_QUEUES: Final[tuple[Queue, ...]] = ("broker", "broker-intake")


class RunFailure(Shape):
    kind: str = Field(description="The error's type, or which deadline passed.")
    message: str | None = None


class Wait(Shape):
    """A step that a run has asked for, and that has not ended."""

    step: str | None = Field(None, description="Left out for the workflow's own code.")
    queue: str
    state: WaitState
    seconds: int = Field(description="For how long this attempt has been due, or running.")
    attempt: int
    failure: RunFailure | None = Field(None, description="Of the attempt before.")


class RunView(Shape):
    id: str
    run_id: str
    kind: str
    state: RunState
    queue: str
    started_at: Instant
    closed_at: Instant | None = None
    stuck: bool = False
    waits: tuple[Wait, ...] = ()
    details: str | None = Field(None, description="What a run with no step under way says.")
    failure: RunFailure | None = None
    url: str | None = None


class RunList(Shape):
    runs: tuple[RunView, ...]
    more: bool = Field(description="Whether others may match.")


class QueueFailure(Shape):
    run: str
    step: str | None = None
    attempt: int | None = Field(None, description="Left out if the run has ended.")
    failure: RunFailure
    url: str | None = None


class Load(Shape):
    """A queue's numbers. Nothing else of Temporal's ever reaches the observer's model."""

    backlog: int = 0
    oldest_seconds: int = 0
    added_per_minute: int = 0
    taken_per_minute: int = 0
    pollers: int = 0
    # Steps, counted in the open runs that were examined.
    queued: int = 0
    running: int = 0
    longest_running_seconds: int = 0
    failing: int = 0
    # In the last hour.
    failed_runs: int = 0


class QueueView(Shape):
    name: str
    load: Load
    backlog_by_priority: dict[int, int] = Field(description="Temporal serves the lowest first.")
    priority: Literal["normal", "high"]
    priority_until: Instant | None = None
    holds: tuple[IncidentView, ...]
    failures: tuple[QueueFailure, ...]
    url: str | None = None


class QueueStats(Shape):
    queues: tuple[QueueView, ...]
    unexamined_runs: int = Field(description="Open runs whose steps are not counted.")


class Reading(Shape):
    """One line of the snapshot that the observer's model is given."""

    queue: Queue
    symptom: Symptom | None = None
    held_by_owner: bool = False
    prioritised: bool = False
    load: Load


class Suggestion(Shape):
    action: Action
    queue: Queue
    # Only a pause and a priority have a length.
    minutes: int = 0


class Observation(Shape):
    """One question to the observer's model, and what came of it."""

    symptoms: dict[Queue, Symptom]
    model: str | None = None
    # It has one or the other.
    suggestion: Suggestion | None = None
    failure: Failure | None = None
    applied: bool = False
    refusal: Refusal | None = None


class ObservationView(Observation):
    id: int = Field(description="Its event.")
    at: Instant
