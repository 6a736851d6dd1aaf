"""That a decision was asked, closed, reopened or published."""

from typing import Any

from sqlalchemy import Update

from contract import events as e
from domains.decisions.tables import decisions
from substrate.db.projections import Changes, LogPosition, changes


def _decision(decision: str, **changed: Any) -> Update:
    return decisions.update().where(decisions.c.id == decision).values(changed)


@changes.register
def _(event: e.DecisionAsked, place: LogPosition) -> Changes:
    yield decisions.insert().values(
        id=event.decision, seq=place.seq, origin=event.origin, asked_at=place.at
    )


@changes.register
def _(event: e.DecisionClosed, place: LogPosition) -> Changes:
    yield _decision(event.decision, closed_at=place.at)


@changes.register
def _(event: e.DecisionPublished, place: LogPosition) -> Changes:
    yield _decision(event.decision, published=True, words_published=event.with_words)


@changes.register
def _(event: e.DecisionReopened, place: LogPosition) -> Changes:
    yield _decision(event.decision, closed_at=None)
