"""Tombstones, and spending that the owner has stated."""

from contract import events as e
from domains.changes.projections import drop_tasks
from domains.decisions.tables import decisions
from domains.thoughts.tables import close_thought, update_thought
from substrate.db.projections import Changes, LogPosition, changes


@changes.register
def _(event: e.ThoughtRedacted, place: LogPosition) -> Changes:
    yield update_thought(event.thought, redacted=True)
    yield drop_tasks(event.thought, place)
    if event.closed:
        yield close_thought(event.thought, place, "expired", expiry="redacted")


@changes.register
def _(event: e.DecisionRedacted, place: LogPosition) -> Changes:
    closing = {"closed_at": place.at} if event.closed else {}
    mine = decisions.c.id == event.decision
    yield decisions.update().where(mine).values(redacted=True, **closing)
