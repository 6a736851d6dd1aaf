"""Incidents: the times when the mind was held by its owner, or stopped thinking by itself."""

from typing import Final, Literal

from pydantic import Field

from contract.shape import Instant, Shape
from contract.steps import OBSERVER_QUEUE

Queue = Literal["engine", "broker", "broker-intake", "runner"]
Fault = Literal["outage", "stall", "floor", "disk"]
IncidentKind = Literal["killed", "paused"] | Fault

HOLDS: Final[tuple[IncidentKind, ...]] = ("killed", "paused")


class IncidentView(Shape):
    id: int = Field(description="The event that opened it.")
    kind: IncidentKind
    subject: str | None = Field(None, description="The queue, process, tick or hindrance.")
    since: Instant
    until: Instant | None = Field(None, description="When it ended, or when a pause will.")
    open: bool
    imposed_by: Literal["observer"] | None = Field(
        None, description="Who paused the queue, if it was not the owner."
    )

    def holds(self, queue: str) -> bool:
        """Intake is the broker's work, so a pause of the broker covers it."""
        if self.imposed_by and queue == OBSERVER_QUEUE:
            return False
        covered = (None, queue, queue.partition("-")[0])
        return self.open and self.kind in HOLDS and self.subject in covered


class IncidentList(Shape):
    since: Instant
    faulty_seconds: int = Field(description="For how long some fault was open.")
    held_seconds: int = Field(description="For how long the mind, or a queue, was held.")
    incidents: tuple[IncidentView, ...] = Field(description="Newest first.")
