"""Published decisions, as anyone may read them."""

from datetime import datetime
from typing import Final, Protocol

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import decisions as d
from contract.text import typed_id
from contract.wording import decision_wording
from domains.decisions.queries import (
    describe_decision,
    no_such_decision,
    page_of_decisions,
    unless_redacted,
)
from domains.decisions.tables import decisions
from substrate.db.columns import Json, table


class _PublishedQuestionRow(Protocol):
    decision: str
    asked: Json
    convened: Json


_QUESTIONS: Final = table("published_questions", _PublishedQuestionRow)


class _PublishedActRow(Protocol):
    decision: str
    step: str
    round: int
    seat: int
    at: datetime
    act: Json
    blocked: str | None


_ACTS: Final = table("published_acts", _PublishedActRow)


def as_public(view: d.DecisionView, *, with_words: bool) -> d.PublicDecision:
    """The seats have read the context, so any of their words may quote it."""
    facts = {name: getattr(view, name) for name in d.DecisionFacts.model_fields}
    private_notes = decision_wording.context_notes(view.context)
    private_notes += [note for note in view.notes if note.startswith(decision_wording.ABSENT_TOOL)]
    no_words: dict[str, None] = {}
    if not with_words:
        facts |= {"conversation": (), "recommendation": None}
        private_notes.append(decision_wording.NO_RECOMMENDATION)
        no_words = {"rationale": None}
    facts |= {
        "published": True,
        "words_published": with_words,
        "notes": [note for note in view.notes if note not in private_notes],
        # Its cause may tell how much the context would have cost to read.
        "failure": view.failure and decision_wording.STATUS["failed"],
    }
    # With its salt, a vote's commitment would confirm a guess at its reason.
    no_salt = no_words and no_words | {"salt": None}
    return d.PublicDecision(
        **facts,
        context=(),
        votes=[d.PublicScores(**vars(vote) | no_salt) for vote in view.votes],
        dissent=view.dissent and d.PublicDissent(**vars(view.dissent) | no_words),
    )


async def read_published(connection: AsyncConnection, decision: str, site: str) -> d.PublicDecision:
    wanted = select(decisions, _QUESTIONS).where(
        _QUESTIONS.c.decision == decisions.c.id,
        decisions.c.id == typed_id(decision),
    )
    if (row := (await connection.execute(wanted)).first()) is None:
        raise no_such_decision()
    its = select(_ACTS).where(_ACTS.c.decision == row.id).order_by(_ACTS.c.round, _ACTS.c.seat)
    acts = (await connection.execute(its)).all()
    view = await describe_decision(connection, unless_redacted(row), acts, site)
    return as_public(view, with_words=row.words_published)


async def list_published(
    connection: AsyncConnection,
    site: str,
    *,
    words: str = "",
    before: int | None = None,
    limit: int,
) -> d.PublicDecisionList:
    ids, older = await page_of_decisions(
        connection, select(_QUESTIONS), words=words, before=before, limit=limit
    )
    found = [await read_published(connection, each, site) for each in ids]
    return d.PublicDecisionList(decisions=found, next_before=older)
