"""The rules that a frame's text can be read, and the measure of how easily."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import Final

from domains.changes.render.frames import Finding, Frame, Text

RULES: Final = frozenset({"small", "contrast", "covered", "overlap"})
_LEAST_PX: Final = 11
_LEAST_CONTRAST: Final = 4.5
_MOST_COVERED: Final = 0.1
# Past these, text earns nothing more.
_AMPLE_PX: Final = 16
_AMPLE_CONTRAST: Final = 7
# The part of a line's box, above and below, that its letters rarely reach.
_LEADING: Final = 0.2


@dataclass(frozen=True)
class Legibility:
    score: float
    contrast: float
    covered: float
    smallest_px: float


def illegible(frame: Frame) -> Iterator[Finding]:
    texts = _shown(frame)
    for text in texts:
        if round(text.piece.font_px) < _LEAST_PX:
            said = f"is {text.piece.font_px:.0f} px high. Make it at least {_LEAST_PX} px."
            yield Finding("small", f"The text {text} {said}")
        if text.ink.covered > _MOST_COVERED:
            said = "leaves no mark: it is covered, transparent or the colour of what is behind it."
            yield Finding("covered", f"{text.ink.covered:.0%} of the text {text} {said}")
        elif text.ink.contrast < _LEAST_CONTRAST:
            said = f"{text.ink.contrast:.1f} with what is behind it. It needs {_LEAST_CONTRAST}."
            yield Finding("contrast", f"The text {text} has a contrast of {said}")
    for one, other, share in _overlaps(texts):
        if share > _MOST_COVERED:
            yield Finding("overlap", f"The texts {one} and {other} overlap. Move them apart.")


def legibility(frame: Frame) -> Legibility | None:
    """None for a frame with no text."""
    if not (texts := _shown(frame)):
        return None
    return Legibility(
        score=fmean(
            min(text.piece.font_px / _AMPLE_PX, 1)
            * min(text.ink.contrast / _AMPLE_CONTRAST, 1)
            * (1 - text.ink.covered)
            for text in texts
        ),
        contrast=min(text.ink.contrast for text in texts),
        covered=max([*(t.ink.covered for t in texts), *(share for *_, share in _overlaps(texts))]),
        smallest_px=min(text.piece.font_px for text in texts),
    )


def _shown(frame: Frame) -> list[Text]:
    """Punctuation alone is decoration, and text clipped to a speck is for screen readers."""
    return [
        text
        for text in frame.texts
        if any(line.width > 2 for line in text.piece.lines)
        and any(map(str.isalnum, text.piece.text))
    ]


def _overlaps(texts: Sequence[Text]) -> Iterator[tuple[Text, Text, float]]:
    """With how much of a letter's square they share, at most."""
    lines = [
        (text, line.grown(0, -_LEADING * line.height))
        for text in texts
        for line in text.piece.lines
    ]
    for (one, here), (other, there) in combinations(lines, 2):
        if one is not other and (shared := here.within(there).area):
            yield one, other, min(shared / min(one.piece.font_px, other.piece.font_px, 99) ** 2, 1)
