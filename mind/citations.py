"""Checks a seat's quotation against the documents."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import Final

from contract.evidence import Citation, Document, Extent
from contract.text import Untrusted

_WORD: Final = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_ELLIPSIS: Final = re.compile(r"\[?(?:…|\.{3})\]?")
_LEAST_WORDS: Final = 3
_LONGEST_GAP_CHARS: Final = 400
_AROUND_CHARS: Final = 200


def is_quotable(quotation: Untrusted) -> bool:
    """A word or two can be found almost anywhere, and prove nothing either way."""
    return len(_WORD.findall(quotation.unquoted)) >= _LEAST_WORDS


def locate(quotation: Untrusted, text: Untrusted, start: int = 0) -> Extent | None:
    """The same words in the same order. Case, spacing and punctuation may differ."""
    parts = [
        _WORD.findall(part) for part in _ELLIPSIS.split(quotation.unquoted.replace("\\n", " "))
    ]
    patterns = [re.compile(_pattern(words), re.IGNORECASE) for words in parts if words]
    for first in patterns[0].finditer(text.unquoted, start) if patterns else ():
        end: int | None = first.end()
        for pattern in patterns[1:]:
            found = pattern.search(text.unquoted, end, end + _LONGEST_GAP_CHARS) if end else None
            end = found.end() if found else None
        if end:
            return first.start(), end
    return None


def cite(
    quotation: Untrusted, documents: Sequence[Document], read: Iterable[tuple[int, int]] = ()
) -> Citation | None:
    """Its text is the source's own. `read` has the documents and offsets to look at first."""
    for number, start in (*read, *((n, 0) for n in range(len(documents)))):
        document = documents[number]
        if extent := locate(quotation, document.text, start):
            text, (begins, ends) = document.text.unquoted, extent
            return Citation(
                document=number,
                name=document.name,
                place=document.place_of(begins),
                extent=extent,
                text=Untrusted(text[begins:ends]),
                before=Untrusted(text[max(begins - _AROUND_CHARS, 0) : begins]),
                after=Untrusted(text[ends : ends + _AROUND_CHARS]),
            )
    return None


def _pattern(words: Sequence[str]) -> str:
    """A number or a word must be whole, so that "30" is not found in "300" or in "30,000"."""
    between = (r"[\W_]+" if a.isascii() and b.isascii() else r"[\W_]*" for a, b in pairwise(words))
    inner = "".join(chain(*zip(map(re.escape, words), (*between, ""), strict=True)))
    before = r"(?<![a-z0-9])" + (r"(?<!\d[.,])" if words[0].isdigit() else "")
    return before + inner + r"(?![a-z0-9])" + (r"(?![.,]\d)" if words[-1].isdigit() else "")
