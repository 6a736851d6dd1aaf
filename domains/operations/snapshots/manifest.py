"""The list of a snapshot's pieces, with their hashes. docs/recovery.md describes the format."""

import json
import re
import secrets
from collections.abc import Sequence
from typing import Any, Final, Literal, Self

import rfc8785
from pydantic import Field

from contract.chain import sha256_hex
from contract.errors import Conflict, Human42Error, InvalidRequest
from contract.shape import Instant, Shape

MANIFEST: Final = "manifest.json"
FORMAT: Final = 2
PIECE_NAME: Final = re.compile(r"^\d{12}-[0-9a-f]{8}\.(base|segment|archive)\.zip$")
_DIGEST: Final = r"^[0-9a-f]{64}$"


class SnapshotDamaged(Human42Error):
    def __init__(self, cause: str, remedy: str = "Use another copy of the snapshot.") -> None:
        super().__init__(cause, remedy)


class StoredFile(Shape):
    """A file that never changes once it has its name."""

    name: str = Field(pattern=PIECE_NAME.pattern)
    size_bytes: int
    sha256: str


class Piece(StoredFile):
    """One file of a snapshot: a base, or a segment with what has changed since."""

    taken_at: Instant
    # The log as it stood: its length, and its last hash.
    events: int
    head: str
    # Of the roster's refs and the settings, which a segment holds only when they have changed.
    belongings: str


class Chain(Shape):
    """A base, and then the segments that follow it."""

    revision: str
    # How many there were when its base was taken.
    tombstones: int
    pieces: tuple[Piece, ...] = Field(min_length=1)

    @property
    def last(self) -> Piece:
        return self.pieces[-1]


class Manifest(Shape):
    """Lists a snapshot's pieces, with their hashes and the world's tombstones."""

    format: int = FORMAT
    # The hash of its first event.
    world: str = Field(pattern=_DIGEST)
    tombstones: tuple[str, ...]
    # Oldest first.
    chains: tuple[Chain, ...] = Field(min_length=1)
    # The files of the archive, which all the chains share.
    archive: tuple[StoredFile, ...] = ()

    @property
    def pieces(self) -> list[Piece]:
        return [piece for chain in self.chains for piece in chain.pieces]

    @property
    def files(self) -> list[StoredFile]:
        return [*self.pieces, *self.archive]

    @property
    def last(self) -> Piece:
        return self.chains[-1].last

    def with_chains(self, chains: Sequence[Chain]) -> Self:
        return self.model_copy(update={"chains": tuple(chains)})

    def chain_until(self, seq: int | None) -> Chain:
        """The latest state that holds no event after `seq`."""
        for chain in reversed(self.chains):
            if pieces := tuple(p for p in chain.pieces if seq is None or p.events <= seq):
                return chain.model_copy(update={"pieces": pieces})
        raise InvalidRequest(
            f"The snapshot holds no state as early as event {seq}.",
            f"Its earliest is at event {self.pieces[0].events}.",
        )

    def encoded(self) -> bytes:
        body = self.wire()
        return json.dumps(body | {"sha256": _checksum(body)}, indent=1).encode()

    @classmethod
    def decoded(cls, content: bytes, where: str) -> Self:
        damaged = SnapshotDamaged(f"{MANIFEST} in {where} is damaged, or is not Human42's.")
        try:
            body = json.loads(content)
            if body.pop("sha256") != _checksum(body):
                raise damaged
            if body["format"] > FORMAT:
                raise Conflict(
                    f"The snapshot in {where} was written by a newer Human42.", "Upgrade Human42."
                )
            return cls.model_validate(body)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise damaged from None


def file_name(events: int, kind: Literal["base", "segment", "archive"]) -> str:
    return f"{events:012}-{secrets.token_hex(4)}.{kind}.zip"


def _checksum(body: dict[str, Any]) -> str:
    return sha256_hex(rfc8785.dumps(body))
