"""Ticks, and what their committees say and cast."""

from datetime import datetime
from typing import Final, Protocol

from sqlalchemy import (
    ColumnElement,
    Table,
)

from contract.vocabulary import Failure, Move
from substrate.db.columns import Json, projection, table


class BallotRow(Protocol):
    tick: int
    thought: str
    closed: bool


ballots: Final = table("ballots", BallotRow)


class SealedVoteRow(Protocol):
    tick: int
    thought: str
    agent: str
    model: str
    stance: int
    forecast: int | None
    rationale: str
    rationale_salt: str
    erased_digest: str | None
    quotes: list[str]
    salt: str


sealed_votes: Final = table("sealed_votes", SealedVoteRow)


class AssessorRow(Protocol):
    name: str
    assessed: int
    norms: Json
    calibrated_after: int | None


assessors: Final = projection("assessors", AssessorRow)


class TickRow(Protocol):
    number: int
    opened: Json
    opened_at: datetime
    triaged: bool
    verdicts: int | None
    completed_at: datetime | None


ticks: Final = projection("ticks", TickRow)


class CommitteeRow(Protocol):
    tick: int
    thought: str
    promotion: int
    sender: str
    seated_at: datetime
    attention: Json
    recalled: list[str]
    payments: Json
    revealed: Json
    voided: Json
    verdict: Json
    closed_at: datetime | None


committees: Final = projection("committees", CommitteeRow)


class SeatRow(Protocol):
    tick: int
    thought: str
    agent: str
    place: int
    model: str
    score_milli: int
    voted_seq: int | None
    voted_at: datetime | None
    commitment: str | None
    blocked: Failure | None
    blocked_at: datetime | None


seats: Final = projection("seats", SeatRow)


class RemarkRow(Protocol):
    seq: int
    tick: int
    thought: str
    agent: str
    round: int
    move: Move
    addressee: str | None
    text_id: str | None
    made_at: datetime


remarks: Final = projection("remarks", RemarkRow)


def of_committee(table: Table, tick: int, thought: str) -> ColumnElement[bool]:
    return (table.c.tick == tick) & (table.c.thought == thought)
