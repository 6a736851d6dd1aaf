"""Reads the framings: short passages of plain text, which a prompt quotes."""

from typing import Final, get_args

from contract.text import Untrusted, cleaned
from contract.vocabulary import Framing
from substrate.git.trees import Tree

FRAMING_MAX_CHARS: Final = 400
FRAMING_PATHS: Final[dict[Framing, str]] = {n: f"framings/{n}.md" for n in get_args(Framing)}


def framing_of(content: bytes) -> Untrusted | None:
    """None for one that is empty, too long or not text."""
    try:
        text = cleaned(" ".join(content.decode("utf-8-sig").split()))
    except UnicodeDecodeError:
        return None
    return text if 0 < len(text.unquoted) <= FRAMING_MAX_CHARS else None


def read_framings(tree: Tree) -> dict[Framing, Untrusted]:
    read = {name: framing_of(tree.get(path, b"")) for name, path in FRAMING_PATHS.items()}
    return {name: text for name, text in read.items() if text}
