"""Cuts a text to the room that a prompt has for it, and marks the cut."""

from typing import Final

from contract.text import Untrusted
from substrate.documents.keys import without_keys

_CUT: Final = "\n[... left out ...]\n"


def start_of(text: str, chars: int) -> Untrusted:
    text = without_keys(text)
    return Untrusted(text if len(text) <= chars else text[:chars] + _CUT)


def ends_of(text: str, chars: int) -> Untrusted:
    """Mostly its end, where a command says why it failed."""
    text, head = without_keys(text), chars // 4
    if len(text) <= chars:
        return Untrusted(text)
    return Untrusted(text[:head] + _CUT + text[len(text) - (chars - head) :])
