"""Makes a prompt fit a model's context before it is sent: some servers would cut it silently."""

import string
from collections.abc import Mapping, Sequence
from typing import Any, Final

from mind.conversation import Heard
from prompts.render import Message, render
from substrate.llm import pictures
from substrate.llm.failures import NoAnswer

_TOKENS_PER_MESSAGE: Final = 8
_PLAIN: Final = f"{string.ascii_lowercase} ".encode()


def text_tokens(text: str) -> int:
    """Errs high: a token per three bytes of lower-case prose, and one for every other byte."""
    encoded = text.encode()
    other = len(encoded.translate(None, _PLAIN))
    return -(-(len(encoded) - other) // 3) + other


def estimated_tokens(messages: Sequence[Mapping[str, Any]]) -> int:
    words = sum(_TOKENS_PER_MESSAGE + text_tokens(pictures.words_of(each)) for each in messages)
    return words + sum(pictures.CONTEXT_TOKENS for _ in pictures.pictures_in(messages))


def fitted(
    framing: str, room_tokens: int, heard: Sequence[Heard] = (), **facts: Any
) -> list[Message]:
    """Leaves out remarks, the earliest read first and those that were paid for last.

    The persona, rules and thought stay whole.
    """
    expendable = sorted(range(len(heard)), key=lambda place: heard[place].is_aside)
    for dropped in range(len(heard) + 1):
        kept = [heard[place] for place in sorted(expendable[dropped:])]
        messages = render(framing, heard=kept, **facts)
        if estimated_tokens(messages) <= room_tokens:
            return messages
    raise NoAnswer("too_long")
