"""How far each source has been read, and every item that it has given."""

from datetime import datetime
from typing import Final, Literal, Protocol

from substrate.db.columns import Json, table

ItemState = Literal["waiting", "taken", "old", "repeated", "discarded", "redacted"]


class SourceRow(Protocol):
    name: str
    salt: str
    address: str
    began_at: datetime | None
    cursor: Json
    polled_at: datetime | None
    not_before: datetime | None
    failures: int
    failure: str | None


sources: Final = table("sources", SourceRow)


class ItemRow(Protocol):
    id: int
    source: str
    key: str
    fingerprint: str
    state: ItemState
    body: str | None
    taken_at: datetime | None


items: Final = table("source_items", ItemRow)
