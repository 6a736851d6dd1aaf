"""Chooses what of some documents fits a prompt."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from contract.evidence import ContextUse, Document, Extent
from contract.text import Untrusted, quote_for_prompt
from mind.passages import Passage, joined, passages_of
from substrate.llm.context_window import text_tokens

# Beside a document's name, in a prompt.
_LABEL_TOKENS: Final = 12
_GAP_TOKENS: Final = 8
# A short note that came with a few files is likely to say what the asker wants.
_NOTE_MAX_CHARS: Final = 1500
_FEW_FILES: Final = 12
_MISSES_MAX: Final = 20


@dataclass(frozen=True)
class Reading:
    """What the seats read of each document, and how much room that takes."""

    uses: list[ContextUse]
    tokens: int
    size_bytes: int

    @property
    def is_whole(self) -> bool:
        return all(use.characters_read == use.characters for use in self.uses)


def prompt_tokens(text: Untrusted) -> int:
    return text_tokens(quote_for_prompt(text, lines=True)) + 4


def whole_reading(documents: Sequence[Document], room_tokens: int) -> Reading | None:
    # No token holds more than three characters, which spares counting a text that is far too long.
    if sum(len(each.text.unquoted) for each in documents) > 3 * room_tokens:
        return None
    reading = _reading(documents, {n: [(0, len(d.text.unquoted))] for n, d in enumerate(documents)})
    return reading if reading.tokens <= room_tokens else None


def searched_reading(
    documents: Sequence[Document], ranking: Iterable[Passage] | None, room_tokens: int
) -> Reading:
    """With no ranking it takes the first passages, which is enough to tell what it would cost."""
    if ranking is None:
        heads = [
            d.model_copy(update={"text": Untrusted(d.text.unquoted[: 3 * room_tokens])})
            for d in documents
        ]
        ranking = (p._replace(document=n) for n, d in enumerate(heads) for p in passages_of([d]))
    notes = [
        Passage(number, 0, len(each.text.unquoted))
        for number, each in enumerate(documents if len(documents) <= _FEW_FILES else ())
        if 0 < len(each.text.unquoted) <= _NOTE_MAX_CHARS
    ]
    taken, tokens = best_within(documents, sorted(notes, key=lambda p: p.end), room_tokens // 3)
    whole = {each.document for each in taken}
    rest = (each for each in ranking if each.document not in whole)
    found, _ = best_within(documents, rest, room_tokens - tokens)
    return _reading(documents, joined(taken + found))


def best_within(
    documents: Sequence[Document], ranking: Iterable[Passage], room_tokens: int
) -> tuple[list[Passage], int]:
    """The first passages that fit, and the tokens that they take."""
    taken, named, used, misses = [], set[int](), 0, 0
    for passage in ranking:
        document = documents[passage.document]
        text = Untrusted(document.text.unquoted[passage.start : passage.end])
        tokens = prompt_tokens(text) + _GAP_TOKENS
        if passage.document not in named:
            tokens += prompt_tokens(document.name) + _LABEL_TOKENS
        if used + tokens <= room_tokens:
            taken.append(passage)
            named.add(passage.document)
            used += tokens
        elif (misses := misses + 1) > _MISSES_MAX:
            break
    return taken, used


def as_read(documents: Sequence[Document], uses: Sequence[ContextUse]) -> list[Document]:
    return [
        each.excerpted(use.extents or [(0, use.characters_read)])
        for each, use in zip(documents, uses, strict=False)
        if use.characters_read
    ]


def _reading(documents: Sequence[Document], extents: Mapping[int, Sequence[Extent]]) -> Reading:
    uses = []
    for number, each in enumerate(documents):
        read, given = sum(b - a for a, b in extents.get(number, ())), len(each.text.unquoted)
        uses.append(
            ContextUse(
                name=each.name,
                characters=given,
                characters_read=read,
                extents=None if read == given else extents.get(number, ()),
                unread_pages=each.unread_pages,
            )
        )
    shown = as_read(documents, uses)
    parts = [part for each in shown for part in (each.name, each.text)]
    return Reading(
        uses,
        sum(map(prompt_tokens, parts)) + _LABEL_TOKENS * len(shown),
        sum(len(quote_for_prompt(part, lines=True).encode()) + _LABEL_TOKENS for part in parts),
    )
