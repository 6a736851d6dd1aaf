"""Ticks, and what their committees say and cast."""

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    ColumnElement,
    Integer,
    Table,
    Text,
)

from substrate.db.columns import JSON, TEXT_IDS, TIME, projection, table

ballots = table("ballots", tick=Integer, thought=Text, closed=Boolean)
sealed_votes = table(
    "sealed_votes",
    tick=Integer,
    thought=Text,
    agent=Text,
    model=Text,
    stance=Integer,
    forecast=Integer,
    rationale=Text,
    rationale_salt=Text,
    erased_digest=Text,
    quotes=TEXT_IDS,
    salt=Text,
)
assessors = projection(
    "assessors", name=Text, assessed=Integer, norms=JSON, calibrated_after=Integer
)
ticks = projection(
    "ticks",
    number=Integer,
    opened=JSON,
    opened_at=TIME,
    triaged=Boolean,
    verdicts=Integer,
    completed_at=TIME,
)
committees = projection(
    "committees",
    tick=Integer,
    thought=Text,
    promotion=Integer,
    sender=Text,
    seated_at=TIME,
    attention=JSON,
    recalled=ARRAY(Text),
    payments=JSON,
    revealed=JSON,
    voided=JSON,
    verdict=JSON,
    closed_at=TIME,
)
seats = projection(
    "seats",
    tick=Integer,
    thought=Text,
    agent=Text,
    place=Integer,
    model=Text,
    score_milli=Integer,
    voted_seq=BigInteger,
    voted_at=TIME,
    commitment=Text,
    blocked=Text,
    blocked_at=TIME,
)
remarks = projection(
    "remarks",
    seq=BigInteger,
    tick=Integer,
    thought=Text,
    agent=Text,
    round=Integer,
    move=Text,
    addressee=Text,
    text_id=Text,
    made_at=TIME,
)


def of_committee(table: Table, tick: int, thought: str) -> ColumnElement[bool]:
    return (table.c.tick == tick) & (table.c.thought == thought)
