"""The tables' columns, for building queries."""

from datetime import datetime
from typing import Final, Protocol

from substrate.db.columns import table


class LogHeadRow(Protocol):
    seq: int
    hash: str


log_head: Final = table("log_head", LogHeadRow)


class EventRow(Protocol):
    seq: int
    type: str
    occurred_at: datetime
    thought: str | None
    agent: str | None
    key: str | None
    canonical: bytes
    hash: str


events: Final = table("events", EventRow)


class TextRow(Protocol):
    id: str
    thought: str | None
    origin: str
    visibility: str
    body: str
    salt: str
    quotes: list[str]


texts: Final = table("texts", TextRow)


class PresenceRow(Protocol):
    process: str
    seen_at: datetime


presence: Final = table("presence", PresenceRow)


class BlobRow(Protocol):
    digest: str
    content: bytes
    kept_until: datetime | None


blobs: Final = table("blobs", BlobRow)


class JobBlobRow(Protocol):
    workload: str
    digest: str
    job: str
    content: bytes


job_blobs: Final = table("job_blobs", JobBlobRow)
