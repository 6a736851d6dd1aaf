"""What every kind of source gives: items, each with the words of a thought."""

import codecs
import re
from typing import Any, Final

from contract.errors import Unavailable
from contract.shape import Instant, Shape
from contract.text import Untrusted, cleaned, shortened
from contract.vocabulary import THOUGHT_MAX_CHARS
from substrate.documents import formats

# What a source is given at its next poll, to carry on from. Only that kind of source reads it.
Cursor = dict[str, Any]

HTML_MAX_CHARS: Final = 100_000
TIMEOUT_SECONDS: Final = 20
MASK: Final = "[address]"
_READ_CHARS: Final = 10 * THOUGHT_MAX_CHARS
_ADDRESS: Final = re.compile(
    r"""(?:"[^"\n]{1,64}"|[\w.!#$%&'*+=^~-]{1,64})(?:@|%40)"""
    r"(?:(?:[\w-]{1,63}\.){1,8}[^\W\d_][\w-]{1,62}|\[[\w:.]{2,50}\])"
)


class Item(Shape):
    # Tells it from the source's other items, however it is edited.
    key: Untrusted
    text: Untrusted
    published_at: Instant | None = None


class Poll(Shape):
    """What one look at a source found. The oldest item comes first."""

    items: tuple[Item, ...]
    cursor: Cursor
    # For `doctor`, as in "The feed has 12 items."
    summary: str


class SourceFailed(Unavailable):
    """Repeats neither the server's words nor a library's, since either may quote a secret."""

    def __init__(self, cause: str, remedy: str, wait_seconds: int = 0) -> None:
        super().__init__(cause, remedy)
        self.wait_seconds = wait_seconds


def item_text(title: str, body: str) -> Untrusted:
    """The title and then the body, with no mail address, and cut to the length of a thought."""
    title, body = " ".join(_tidy(title).split()), _tidy(body)
    repeats = f"{' '.join(body.split())} ".startswith(f"{title} ")
    whole = body if repeats else f"{title}\n\n{body}".strip()
    # Addresses go first, or the cut could leave half of one.
    return shortened(Untrusted(_ADDRESS.sub(MASK, whole[:_READ_CHARS])), THOUGHT_MAX_CHARS)


def text_of_html(markup: str) -> str:
    # The mark outranks whatever encoding the page names, which it is no longer in.
    content = codecs.BOM_UTF8 + markup[:HTML_MAX_CHARS].encode(errors="replace")
    return "\n".join(" ".join(block.split()) for block, *_ in formats.html(content, []))


def _tidy(text: str) -> str:
    lines = (" ".join(line.split()) for line in cleaned(text).unquoted.splitlines())
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))
