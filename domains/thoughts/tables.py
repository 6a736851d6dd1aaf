"""Thoughts, who sent them, and their embeddings."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Integer,
    LargeBinary,
    Text,
    Update,
)

from substrate.db.columns import JSON, TIME, projection, table
from substrate.db.projections import LogPosition

receipts = table(
    "receipts",
    thought=Text,
    sender=Text,
    address=Text,
    tokenless=Boolean,
    origin=Text,
    fingerprint=Text,
    stated_kind=Text,
    idempotency_key=Text,
    joined=Boolean,
    seen=Boolean,
    received_at=TIME,
)
memories = table("memories", id=BigInteger, thought=Text, vector=LargeBinary)
daydreams = projection("daydreams", seq=BigInteger, at=TIME)
thoughts = projection(
    "thoughts",
    id=Text,
    seq=BigInteger,
    opened_seq=BigInteger,
    changed_seq=BigInteger,
    origin=Text,
    sender=Text,
    text_id=Text,
    stage=Text,
    kind=Text,
    form=Text,
    received_at=TIME,
    joined=Integer,
    prohibited=Text,
    strike=Boolean,
    assessor=Text,
    features=JSON,
    pooled_seq=BigInteger,
    hastened_seq=BigInteger,
    eligible_tick=Integer,
    expiry=Text,
    redacted=Boolean,
    closed_seq=BigInteger,
    closed_at=TIME,
    cost_micros=BigInteger,
)
bans = projection("bans", sender=Text, seq=BigInteger, since=TIME, until=TIME)


def update_thought(thought: str, **changed: Any) -> Update:
    return thoughts.update().where(thoughts.c.id == thought).values(changed)


def move_thought(thought: str, place: LogPosition, stage: str, **changed: Any) -> Update:
    """One that a redaction closed stays closed, whatever its committee goes on to do."""
    moving = update_thought(thought, stage=stage, changed_seq=place.seq, **changed)
    return moving.where(thoughts.c.expiry.is_distinct_from("redacted"))


def close_thought(thought: str, place: LogPosition, stage: str, **changed: Any) -> Update:
    return move_thought(thought, place, stage, closed_seq=place.seq, closed_at=place.at, **changed)
