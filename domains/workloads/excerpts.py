"""Cuts a text to the tokens that a prompt has for it, marks the cut, and hides any key in it."""

from collections.abc import Callable
from typing import Final

from contract.text import Untrusted, quote_for_prompt
from substrate.documents.keys import without_keys
from substrate.llm.context_window import text_tokens

_CUT: Final = "\n[... left out ...]\n"
# No text that is longer fits, which spares counting all of a large one.
_CHARS_PER_TOKEN_MAX: Final = 3


def quoted_tokens(text: Untrusted) -> int:
    return text_tokens(quote_for_prompt(text, lines=True))


def start_of(text: str, tokens: int) -> Untrusted:
    return _fitted(text, tokens, lambda whole, chars: whole[:chars] + _CUT)


def ends_of(text: str, tokens: int) -> Untrusted:
    """Mostly its end, where a command says why it failed."""

    def cut(whole: str, chars: int) -> str:
        return whole[: chars // 4] + _CUT + whole[len(whole) - chars * 3 // 4 :]

    return _fitted(text, tokens, cut)


def _fitted(text: str, tokens: int, cut: Callable[[str, int], str]) -> Untrusted:
    whole = without_keys(text)
    chars = min(len(whole), max(tokens, 0) * _CHARS_PER_TOKEN_MAX)
    while True:
        kept = Untrusted(whole if chars == len(whole) else cut(whole, chars))
        if not chars or (taken := quoted_tokens(kept)) <= tokens:
            return kept
        chars = chars * tokens // taken * 19 // 20
