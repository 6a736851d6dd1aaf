"""The words in a renderer's code, which checks that are made for prose can then read."""

import re
from collections.abc import Iterator
from typing import Final

# Whatever this misreads, such as a quotation mark in a regular expression, is still in some piece.
_PIECE: Final = re.compile(
    r"""(?P<comment>(?://[^\n]*\s*|/\*.*?(?:\*/\s*|\Z))+)
    |(?P<string>"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?|`(?:\\.|[^`\\])*+`?)
    |(?P<name>[^\W\d][\w-]*)""",
    re.DOTALL | re.VERBOSE,
)
_COMMENT_MARKS: Final = re.compile(r"(?m)(?<!:)//+|/\*+|\*/|^[ \t]*\*+")
_BETWEEN_WORDS: Final = re.compile(r"[_-]+|(?<=[a-z])(?=[A-Z])")
# `mergeDiff` is only a name. `approveThisPatch` is a sentence.
_SENTENCE_WORDS: Final = 3


def new_words(before: str, after: str) -> list[str]:
    """Each comment, string and name that the file has gained."""
    known = {words for _, words in _pieces(before)}
    return list(dict.fromkeys(words for _, words in _pieces(after) if words not in known))


def new_sentences(before: str, after: str) -> list[str]:
    """As `new_words`, without the short names, which would read as orders by chance."""
    known = {words for _, words in _pieces(before)}
    return [
        words
        for kind, words in _pieces(after)
        if words not in known and (kind != "name" or len(words.split()) >= _SENTENCE_WORDS)
    ]


def _pieces(code: str) -> Iterator[tuple[str | None, str]]:
    for piece in _PIECE.finditer(code):
        if piece.lastgroup == "comment":
            words = _COMMENT_MARKS.sub(" ", piece[0])
        else:
            words = _BETWEEN_WORDS.sub(" ", piece[0].strip("\"'`"))
        if words.strip():
            yield piece.lastgroup, " ".join(words.split())
