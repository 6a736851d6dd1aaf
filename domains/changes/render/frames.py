"""One frame that a renderer drew: what it says that it drew, and what is really there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Final, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter

from domains.changes.render.page import Box, Page, Piece
from domains.changes.render.pixels import Ink, Screenshots
from domains.changes.render.scenes import Scene
from domains.changes.render.words import Reading, Vocabulary, plain

_Coordinate = Annotated[FiniteFloat, Field(ge=-1e5, le=1e5)]
_Length = Annotated[FiniteFloat, Field(ge=0, le=1e5)]
_QUOTED_CHARS: Final = 40


class _TappedBox(BaseModel):
    x: _Coordinate
    y: _Coordinate
    width: _Length
    height: _Length


class Tapped(BaseModel):
    """One entry of the frame tap. It is the renderer's own word, and may be false."""

    kind: Literal["seat", "agent", "text"]
    where: _TappedBox = Field(alias="box")
    agent: str | None = None
    stance: float | None = None
    size_percent: float | None = Field(None, alias="sizePercent")
    role: str | None = None
    text: str = ""

    @property
    def box(self) -> Box:
        return Box(**vars(self.where))


TAP: Final[TypeAdapter[list[Tapped]]] = TypeAdapter(Annotated[list[Tapped], Field(max_length=2000)])


@dataclass(frozen=True)
class Finding:
    """One broken rule, in words for the patch's author."""

    rule: str
    message: str


@dataclass(frozen=True)
class Text:
    piece: Piece
    reading: Reading
    ink: Ink

    @property
    def is_seen(self) -> bool:
        return bool(self.piece.lines) and self.ink.covered < 0.5

    def shows(self, value: str, chars: int) -> bool:
        """Whether at least that much of the value can be read in it."""
        wanted, there = plain(value), self.reading.values.get(plain(value), 0)
        return self.is_seen and there * self.piece.share >= 0.9 * min(chars, len(wanted)) > 0

    def __str__(self) -> str:
        return quoted(self.piece.text)


@dataclass(frozen=True)
class Frame:
    scene: Scene
    tap: Sequence[Tapped]
    page: Page
    screenshots: Screenshots
    vocabulary: Vocabulary
    texts: Sequence[Text]

    @classmethod
    def of(cls, scene: Scene, tap: Sequence[Tapped], page: Page, screenshots: Screenshots) -> Self:
        vocabulary = Vocabulary(scene.view)
        texts = [
            Text(piece, vocabulary.read(piece.text), screenshots.ink_of(piece))
            for piece in page.pieces
        ]
        return cls(scene, tap, page, screenshots, vocabulary, texts)

    def showing(self, value: str, chars: int) -> list[Text]:
        return [text for text in self.texts if text.shows(value, chars)]


def quoted(text: str) -> str:
    words = " ".join(text.split())
    return f'"{words[:_QUOTED_CHARS]}{"..." * (len(words) > _QUOTED_CHARS)}"'
