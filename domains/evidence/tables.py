"""The owner's libraries, and a copy of each file's text."""

from datetime import datetime
from typing import Final, Protocol

from substrate.db.columns import Json, table


class LibraryRow(Protocol):
    name: str
    path: str
    synced_at: datetime | None
    skipped: Json


libraries: Final = table("libraries", LibraryRow)


class LibraryFileRow(Protocol):
    library: str
    name: str
    stamp: str
    digest: str
    document: Json
    vectors: bytes | None


library_files: Final = table("library_files", LibraryFileRow)
