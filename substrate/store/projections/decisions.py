"""That a decision was asked, closed, reopened or published."""

from typing import Any

from sqlalchemy import Update

from contract import events as e
from substrate.store import tables as t
from substrate.store.projections.base import Changes, Place, changes


def _decision(decision: str, **changed: Any) -> Update:
    return t.decisions.update().where(t.decisions.c.id == decision).values(changed)


@changes.register
def _(event: e.DecisionAsked, place: Place) -> Changes:
    yield t.decisions.insert().values(
        id=event.decision, seq=place.seq, origin=event.origin, asked_at=place.at
    )


@changes.register
def _(event: e.DecisionClosed, place: Place) -> Changes:
    yield _decision(event.decision, closed_at=place.at)


@changes.register
def _(event: e.DecisionPublished, place: Place) -> Changes:
    yield _decision(event.decision, published=True, words_published=event.with_words)


@changes.register
def _(event: e.DecisionReopened, place: Place) -> Changes:
    yield _decision(event.decision, closed_at=None)
