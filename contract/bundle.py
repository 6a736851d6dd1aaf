"""The parts of a bundle: a stretch of a world in one zip file. docs/research.md describes it."""

from typing import Final, Literal

from pydantic import Field

from contract.shape import Instant, Shape
from contract.text import Untrusted

BUNDLE_VERSION: Final = 1
MANIFEST: Final = "manifest.json"
START: Final = "start.json"
LOG: Final = "log.jsonl"
HISTORIES: Final = "histories.jsonl"
# Those whose histories may be shared.
WORKFLOW_TYPES: Final = ("Mind", "Tick", "Idea")
# Only in a bundle that a fork kept.
FORK: Final = "fork.json"
FORK_CALLS: Final = "fork-calls.jsonl"


class Manifest(Shape):
    format: Literal["human42-bundle"] = "human42-bundle"
    version: int = BUNDLE_VERSION
    release: str
    exported_at: Instant
    first_tick: int
    last_tick: int
    # The chain just before its first event, and at its last.
    start_seq: int
    start_hash: str
    end_seq: int
    end_hash: str
    # The SHA-256 of start.json, which the chain does not cover. One at tick 1 must be empty.
    start_digest: str | None = None
    # Thoughts that close and come back, so that a reader may forget all others once they close.
    returning: tuple[str, ...]
    histories: int
    gaps: tuple[str, ...]


class SharedText(Shape):
    body: Untrusted
    salt: str


class SharedCall(Shape):
    request: str
    reply: str | None = None
    salt: str


class Enclosed(Shape):
    """What may be shared of that which an event, or the starting state, only names."""

    texts: dict[str, SharedText] = Field(default_factory=dict)
    blobs: dict[str, str] = Field(default_factory=dict)
    call: SharedCall | None = None
