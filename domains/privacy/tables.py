"""What has been erased, by id."""

from typing import Final, Protocol

from substrate.db.columns import table


class ErasedTextRow(Protocol):
    id: str
    subject: str


erased: Final = table("erased", ErasedTextRow)


class TombstoneRow(Protocol):
    id: str


tombstones: Final = table("tombstones", TombstoneRow)
