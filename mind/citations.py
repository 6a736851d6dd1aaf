"""Checks a seat's quotation against the documents."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import Final

from contract.evidence import Citation, Document, Extent
from contract.text import Untrusted

# Of a script that puts spaces between its words.
_LETTER: Final = r"[^\W_\u3040-\u9fff]"
_WORD: Final = re.compile(rf"[\u3040-\u9fff]|{_LETTER}+")
_ELLIPSIS: Final = re.compile(r"\[?(?:…|\.{3})\]?")
_ESCAPE: Final = re.compile(r'\\(?:u[0-9a-f]{4}|[nt"\\])')
_THOUSANDS: Final = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_LEAST_WORDS: Final = 3
_LONGEST_GAP_CHARS: Final = 400
_AROUND_CHARS: Final = 200


def is_quotable(quotation: Untrusted) -> bool:
    """A word or two can be found almost anywhere, and prove nothing either way."""
    return len(_WORD.findall(quotation.unquoted)) >= _LEAST_WORDS


def locate(quotation: Untrusted, text: Untrusted, within: Extent | None = None) -> Extent | None:
    """The same words in the same order. Case, spacing and punctuation may differ."""
    written = quotation.unquoted
    # A model may copy the escapes with which its prompt shows the text.
    spellings = dict.fromkeys((written, _ESCAPE.sub(lambda e: json.loads(f'"{e[0]}"'), written)))
    return next(filter(None, (_locate(each, text, within) for each in spellings)), None)


def _locate(quotation: str, text: Untrusted, within: Extent | None) -> Extent | None:
    plain = _THOUSANDS.sub("", quotation)
    parts = [_WORD.findall(part) for part in _ELLIPSIS.split(plain)]
    patterns = [re.compile(_pattern(words), re.IGNORECASE) for words in parts if words]
    start, stop = within or (0, len(text.unquoted))
    # A little further, so that the pattern can see how its last word ends.
    for first in (
        patterns[0].finditer(text.unquoted, start, stop + _AROUND_CHARS) if patterns else ()
    ):
        end: int | None = first.end() if first.start() < stop else None
        for pattern in patterns[1:]:
            found = pattern.search(text.unquoted, end, end + _LONGEST_GAP_CHARS) if end else None
            end = found.end() if found else None
        if end:
            return first.start(), end
    return None


def cite(
    quotation: Untrusted, documents: Sequence[Document], read: Iterable[tuple[int, Extent]] = ()
) -> Citation | None:
    """Its text is the source's own. `read` has the parts of documents to look at first."""
    for number, within in (*read, *((n, None) for n in range(len(documents)))):
        document = documents[number]
        if extent := locate(quotation, document.text, within):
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
    """A number or a word must be whole: "30" is not in "30,000", nor "can" in "can't"."""
    spaced = [bool(re.match(_LETTER, word)) for word in words]
    between = (r"[\W_]+" if a and b else r"[\W_]*" for a, b in pairwise(spaced))
    inner = "".join(chain(*zip(map(_word_pattern, words), (*between, ""), strict=True)))
    before = f"(?<!{_LETTER})" * spaced[0]
    after = f"(?!{_LETTER}|['’]t\\b)" * spaced[-1]
    # A number's sign and unit are shown with it.
    if words[0][0].isdigit():
        before += r"(?<!\d[.,])[-−]?[$£€¥]?[-−]?"
    if words[-1].isdigit():
        after += r"(?![.,]\d)%?"
    return before + inner + after


def _word_pattern(word: str) -> str:
    """A number's thousands may be set apart."""
    return re.sub(r"(?<=\d)(?=(?:\d{3})+(?!\d))", "[,. ]?", re.escape(word))
