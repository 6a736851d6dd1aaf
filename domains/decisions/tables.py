"""A decision's public row, and its private question, context and acts."""

from datetime import datetime
from typing import Final, Protocol

from contract.vocabulary import Failure
from substrate.db.columns import Json, projection, table


class QuestionRow(Protocol):
    decision: str
    asker: str
    idempotency_key: str | None
    fingerprint: str
    asked: Json
    convened: Json
    waiting_for: Failure | None
    waiting_until: datetime | None
    # Whether its result has been handed over, if `repeats.py` keeps track of it.
    collected: bool | None


questions: Final = table("questions", QuestionRow)


class ContextRow(Protocol):
    decision: str
    documents: Json
    vectors: bytes | None
    earlier: Json
    outcome: Json
    # Whether the files of its libraries have been added.
    drawn: bool


contexts: Final = table("contexts", ContextRow)


class DecisionActRow(Protocol):
    decision: str
    step: str
    round: int
    seat: int
    at: datetime
    act: Json
    sealed: Json
    blocked: Failure | None


decision_acts: Final = table("decision_acts", DecisionActRow)


class DecisionRow(Protocol):
    id: str
    seq: int
    origin: str
    asked_at: datetime
    closed_at: datetime | None
    published: bool
    words_published: bool
    redacted: bool
    cost_micros: int


decisions: Final = projection("decisions", DecisionRow)


class AskedDecisionRow(DecisionRow, QuestionRow, Protocol):
    """A decision, joined to its question."""
