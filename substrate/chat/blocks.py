"""A chat message before it has a platform's markup, and how a long one is split."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Final, Literal

from contract.text import Untrusted, printable, quote_for_terminal

# Where a client would find a mention, a link or a command, even in a message with no markup.
_LIVE: Final = re.compile(r"(?<=[@#])(?=\S)|(?<=:)(?=/)|(?<=\w\.)(?=[^\W\d])|(?<=/)(?=\w)")
_WORD_JOINER: Final = "\u2060"


@dataclass(frozen=True)
class Block:
    """Lines of one style. Only `quote` and `code` hold other people's words."""

    style: Literal["heading", "text", "link", "quote", "code"]
    text: str


def quote(words: Untrusted) -> Block:
    return Block("quote", defused(quote_for_terminal(words)))


def code(lines: Untrusted) -> Block:
    """It is left as it is, and each platform shows it in a block where nothing is live."""
    return Block("code", printable(lines.unquoted).strip("\n"))


def defused(text: str) -> str:
    """Reads the same, and has an invisible break in whatever a client would make live."""
    return _LIVE.sub(_WORD_JOINER, text)


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def split(blocks: Sequence[Block], fits: Callable[[Sequence[Block]], bool]) -> list[list[Block]]:
    """As messages. Each piece of a block keeps its style, so no words get out of their quote."""
    messages: list[list[Block]] = []
    for piece in (piece for block in blocks for piece in _pieces(block, fits)):
        if messages and fits([*messages[-1], piece]):
            messages[-1].append(piece)
        else:
            messages.append([piece])
    return messages


def _pieces(block: Block, fits: Callable[[Sequence[Block]], bool]) -> Iterator[Block]:
    def overflows(length: int) -> bool:
        return not fits([replace(block, text=rest[:length])])

    rest = block.text
    while rest.strip():
        end = len(rest)
        if overflows(end):
            end = max(bisect_left(range(end), True, key=overflows) - 1, 1)
            breaks = (rest.rfind(space, end // 2, end) + 1 for space in "\n ")
            end = next(filter(None, breaks), end)
        if (piece := rest[:end].rstrip("\n")).strip():
            yield replace(block, text=piece)
        # The rest of a diff's line must not pass for a line of its own.
        is_mid_line = (
            block.style == "code" and 1 < end < len(rest) and "\n" not in rest[end - 1 : end + 1]
        )
        rest = "…" * is_mid_line + rest[end:]
