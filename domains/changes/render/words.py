"""Tells which of a view's values a piece of text is made of, and what else it says."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Final

_NOT_SHOWN: Final = frozenset({"at", "ballot", "mark"})
_SHORTENED: Final = re.compile(r"\s*(…|\.\.\.)[\"'\u201d\u2019»]?$")
_OPENING: Final = "\"'\u201c\u2018« "
_NUMBER: Final = re.compile(r"[+-]?\d+(?:[.,]\d+)*")
# Punctuation, arrows, plain shapes, ticks and crosses. Other symbols can stand in for letters.
_SIGNS: Final = re.compile(r"[\s!-#%-/:-?\[-`{-~«»·±\u00d7\u2010-\u2027←-⇿■-◿✓-✘]+")


def plain(text: str) -> str:
    """Without the differences that a style, or a name written with spaces, can make."""
    spaced = re.sub(r"(?<=[^\W\d])-(?=\w)", " ", text.replace("\N{MINUS SIGN}", "-"))
    return " ".join(spaced.casefold().split())


@dataclass(frozen=True)
class Reading:
    # Each value in it, with how many of its characters are there.
    values: dict[str, int]
    numbers: list[str]
    unknown: str


class Vocabulary:
    def __init__(self, view: dict[str, Any]) -> None:
        values = {plain(each) for each in (*view["agents"], *_strings(view))} - {""}
        self._longest_first = sorted(values, key=lambda value: (-len(value), value))

    def read(self, text: str) -> Reading:
        rest, values = plain(text), dict[str, int]()
        if cut := _SHORTENED.search(rest):
            rest, values = self._take_beginning(rest[: cut.start()].removesuffix("-"))
        for value in self._longest_first:
            if value in rest:
                rest, count = re.subn(rf"(?<!\w){re.escape(value)}(?!\w)", "|", rest)
                values |= {value: len(value)} if count else {}
        unknown = _SIGNS.sub(" ", _NUMBER.sub(" ", rest)).strip()
        return Reading(values, _NUMBER.findall(rest), unknown)

    def _take_beginning(self, text: str) -> tuple[str, dict[str, int]]:
        """Takes off its longest ending that is how some values begin."""
        for word in re.finditer(r"\S+", text):
            ending = text[word.start() :]
            for start in filter(None, (ending, ending.lstrip(_OPENING))):
                if begun := [each for each in self._longest_first if each.startswith(start)]:
                    return text[: word.start()], dict.fromkeys(begun, len(start))
        return text, {}


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for name in value.keys() - _NOT_SHOWN:
            yield from _strings(value[name])
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _strings(each)
