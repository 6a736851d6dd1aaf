"""What a committee reads: documents, the parts of them that it saw, and what it quoted."""

import base64
from collections.abc import Sequence
from typing import Annotated, Final, Literal, Self

from pydantic import Base64Bytes, ConfigDict, Field, model_validator

from contract.errors import TooLarge
from contract.shape import Instant, Shape
from contract.text import Untrusted, cleaned, printable
from contract.vocabulary import SEQ_MAX

DOCUMENTS_MAX: Final = 1000
CONTEXT_MAX_CHARS: Final = 5_000_000
CONTEXT_MAX_BYTES: Final = 40_000_000
DOCUMENT_NAME_MAX_CHARS: Final = 200
# The name of a context that was typed, and is no file.
TYPED_NOTES: Final = "notes"
STANDARD_INPUT: Final = "standard input"
# Stands between two excerpts of one document.
GAP: Final = "\n[…]\n"

# Offsets into a document's text, in characters.
Extent = tuple[int, int]


class Place(Shape):
    """Names the lines of a text from `line` on, counted from 0, as they are in its file."""

    line: int = Field(ge=0, le=SEQ_MAX)
    label: str = Field(max_length=120)
    number: int | None = Field(
        None, ge=0, le=SEQ_MAX, description="Of that line. Each later one counts on from it."
    )


class NewDocument(Shape):
    """A text, or a file's bytes, whose format is told by the end of its name."""

    model_config = ConfigDict(defer_build=False)

    name: str = Field(max_length=DOCUMENT_NAME_MAX_CHARS)
    text: str | None = None
    data: Base64Bytes | None = Field(None, repr=False)
    places: tuple[Place, ...] | None = None
    unread_pages: tuple[Annotated[int, Field(ge=0, le=SEQ_MAX)], ...] | None = None

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if (self.text is None) == (self.data is None):
            raise ValueError("a context file takes either text or data")
        return self

    @classmethod
    def of_file(cls, name: str, content: bytes) -> Self:
        return cls(name=name[-DOCUMENT_NAME_MAX_CHARS:], data=base64.b64encode(content))


class Document(Shape):
    """A context file, as text."""

    name: Untrusted
    text: Untrusted
    places: tuple[Place, ...] | None = None
    # Those that hold only pictures.
    unread_pages: tuple[int, ...] | None = None
    # Set only where a model is given excerpts.
    characters_left_out: int = Field(0, exclude=True)

    def place_of(self, offset: int) -> Untrusted:
        line = self.text.unquoted.count("\n", 0, offset)
        known = (each for each in reversed(self.places or ()) if each.line <= line)
        place = next(known, Place(line=0, label="line", number=1))
        counted = "" if place.number is None else f" {place.number + line - place.line}"
        return cleaned(place.label + counted)

    def excerpted(self, extents: Sequence[Extent]) -> Self:
        parts = [self.text.unquoted[start:end] for start, end in extents]
        left_out = len(self.text.unquoted) - sum(map(len, parts))
        text = Untrusted(GAP.join(parts))
        return self.model_copy(update={"text": text, "characters_left_out": left_out})


class ContextUse(Shape):
    """How much of one context file the seats read."""

    name: Untrusted
    characters: int
    characters_read: int
    extents: tuple[Extent, ...] | None = Field(
        None, description="If the file was searched, the parts that were found."
    )
    unread_pages: tuple[int, ...] | None = Field(None, description="Those with only pictures.")


class Citation(Shape):
    """A seat's quotation, as code found it in a context file."""

    document: int = Field(description="Its file's place in `context`, from 0.")
    name: Untrusted
    place: Untrusted = Field(description="Its page, row, paragraph or line.")
    extent: Extent
    text: Untrusted
    before: Untrusted
    after: Untrusted


class Evidence(Citation):
    option: Untrusted
    side: Literal["for", "against"]
    agents: tuple[str, ...]


class ToolSpec(Shape):
    """A tool that a decision's seats may call."""

    name: str
    description: Untrusted
    # A JSON Schema, as text.
    parameters: Untrusted
    # Of one that the mind wrote: its source, and the only agents that have it.
    text_id: str | None = None
    agents: tuple[str, ...] | None = None


class ToolUse(Shape):
    agent: str
    tool: str
    arguments: Untrusted
    result: Untrusted
    failed: bool = False


class Library(Shape):
    """A folder that the owner's decisions can draw on."""

    name: str
    path: str
    files: int
    characters: int
    synced_at: Instant | None = None
    skipped: tuple[str, ...] = Field((), description="Why each file that was left out was so.")


class LibraryMatch(Shape):
    library: str
    name: Untrusted
    place: Untrusted
    text: Untrusted


def too_much_context(name: str | None = None) -> TooLarge:
    at = f" The limit is passed at {printable(name)!r}." if name else ""
    return TooLarge(
        f"The context is too large.{at}",
        f"Give up to {DOCUMENTS_MAX:,} files, of {CONTEXT_MAX_BYTES // 10**6} MB and "
        f"{CONTEXT_MAX_CHARS:,} characters in all.",
        field="notes",
    )
