"""Snapshots, archived histories, messages, and the owner's sessions."""

from datetime import datetime
from typing import Final, Protocol

from substrate.db.columns import Json, table


class HistoryRow(Protocol):
    workflow_id: str
    run_id: str
    workflow_type: str
    tick: int | None
    started_at: datetime
    closed_at: datetime
    # It has one of these two.
    content: bytes | None
    archive: str | None


histories: Final = table("histories", HistoryRow)


class ArchiveRow(Protocol):
    id: str
    name: str
    size_bytes: int
    sha256: str


archives: Final = table("archives", ArchiveRow)


class ArchiveErasureRow(Protocol):
    id: int
    archive: str
    passages: list[str]
    issued_since: datetime | None


archive_erasures: Final = table("archive_erasures", ArchiveErasureRow)


class UnshippedChangeRow(Protocol):
    table_name: str
    key: Json


unshipped: Final = table("unshipped", UnshippedChangeRow)


class ShippedPieceRow(Protocol):
    piece: str | None


shipped: Final = table("shipped", ShippedPieceRow)


class CopyRow(Protocol):
    place: str
    seq: int | None
    verified_at: datetime | None
    failure: str | None


copies: Final = table("copies", CopyRow)


class DiskSampleRow(Protocol):
    hour: datetime
    at: datetime
    free_bytes: int
    total_bytes: int


disk_samples: Final = table("disk_samples", DiskSampleRow)


class MessageRow(Protocol):
    id: str
    number: int
    kind: str
    topic: str | None
    title: str
    body: str
    path: str
    at: datetime
    repeats: int
    urgent: bool


messages: Final = table("messages", MessageRow)


class DeliveryRow(Protocol):
    message: str
    channel: str
    state: str
    attempts: int
    at: datetime
    failure: str | None


deliveries: Final = table("deliveries", DeliveryRow)


class ReportedRow(Protocol):
    only_row: bool
    seq: int


reported: Final = table("reported", ReportedRow)


class PassRow(Protocol):
    digest: str
    kind: str
    expires_at: datetime


passes: Final = table("passes", PassRow)
