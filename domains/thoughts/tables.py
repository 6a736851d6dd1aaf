"""Thoughts, who sent them, and their embeddings."""

from datetime import datetime
from typing import Any, Final, Protocol

from sqlalchemy import (
    Update,
)

from contract.vocabulary import (
    ExpiryReason,
    Form,
    Origin,
    ProhibitedClass,
    Stage,
    ThoughtKind,
    Topic,
)
from substrate.db.columns import Json, projection, table
from substrate.db.projections import LogPosition


class ReceiptRow(Protocol):
    thought: str
    sender: str
    address: str | None
    tokenless: bool
    origin: str
    fingerprint: str
    stated_kind: str | None
    idempotency_key: str | None
    joined: bool
    seen: bool
    received_at: datetime


receipts: Final = table("receipts", ReceiptRow)


class MemoryRow(Protocol):
    id: int
    thought: str
    vector: bytes


memories: Final = table("memories", MemoryRow)


class DaydreamRow(Protocol):
    seq: int
    at: datetime


daydreams: Final = projection("daydreams", DaydreamRow)


class ThoughtRow(Protocol):
    id: str
    seq: int
    opened_seq: int
    changed_seq: int
    origin: Origin
    sender: str
    text_id: str
    stage: Stage
    kind: ThoughtKind | None
    form: Form | None
    about: Topic | None
    received_at: datetime
    joined: int
    prohibited: ProhibitedClass | None
    strike: bool
    assessor: str | None
    features: Json
    pooled_seq: int | None
    hastened_seq: int | None
    eligible_tick: int
    expiry: ExpiryReason | None
    redacted: bool
    closed_seq: int | None
    closed_at: datetime | None
    cost_micros: int


thoughts: Final = projection("thoughts", ThoughtRow)


class BanRow(Protocol):
    sender: str
    seq: int
    since: datetime
    until: datetime | None


bans: Final = projection("bans", BanRow)


def update_thought(thought: str, **changed: Any) -> Update:
    return thoughts.update().where(thoughts.c.id == thought).values(changed)


def move_thought(thought: str, place: LogPosition, stage: str, **changed: Any) -> Update:
    """One that a redaction closed stays closed, whatever its committee goes on to do."""
    moving = update_thought(thought, stage=stage, changed_seq=place.seq, **changed)
    return moving.where(thoughts.c.expiry.is_distinct_from("redacted"))


def close_thought(thought: str, place: LogPosition, stage: str, **changed: Any) -> Update:
    return move_thought(thought, place, stage, closed_seq=place.seq, closed_at=place.at, **changed)
