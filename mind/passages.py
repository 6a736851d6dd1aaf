"""Cuts documents into passages, and chooses the ones that a seat has room to read."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Final, NamedTuple

from contract.evidence import Document, Extent

_SHORTEST_CHARS: Final = 40
_LONGEST_CHARS: Final = 400
_BREAK: Final = re.compile(r"(?<=[.!?])[\"'”’)]?\s+|(?<=[。！？])|\n\s*")
_SENTENCE_END: Final = re.compile(r"[.!?。！？][\"'”’)]?\s*$|\n\s*\n\s*$")


class Passage(NamedTuple):
    """A sentence or a few lines, by its document's number and its offsets there."""

    document: int
    start: int
    end: int


def passages_of(documents: Sequence[Document]) -> list[Passage]:
    """In order, and with no character left out."""
    return [
        Passage(number, *extent)
        for number, document in enumerate(documents)
        for extent in _extents(document.text.unquoted)
    ]


def _extents(text: str) -> Iterator[Extent]:
    start = 0
    while start < len(text):
        ends = [
            found.end()
            for found in _BREAK.finditer(text, start + _SHORTEST_CHARS, start + _LONGEST_CHARS)
        ]
        # A line's end comes second to a sentence's, since prose is often wrapped.
        closing = (end for end in ends if _SENTENCE_END.search(text, end - 6, end))
        space = text.rfind(" ", start + _SHORTEST_CHARS, start + _LONGEST_CHARS) + 1
        longest = start + _LONGEST_CHARS
        last = len(text) if longest >= len(text) else None
        end = next(closing, None) or next(iter(ends), None) or last or space or longest
        yield start, end
        start = end


def joined(passages: Iterable[Passage]) -> dict[int, list[Extent]]:
    """By document, in reading order, with those that touch made into one."""
    extents: dict[int, list[Extent]] = {}
    for document, start, end in sorted(passages):
        own = extents.setdefault(document, [])
        if own and own[-1][1] >= start:
            own[-1] = own[-1][0], max(end, own[-1][1])
        else:
            own.append((start, end))
    return extents
