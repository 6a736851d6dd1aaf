"""Other people's words in a forge's Markdown, where they can mention, link and close nothing."""

import re
from typing import Final

from contract.text import Untrusted, cleaned, quote_for_markdown

# A forge finds mentions, references and links after it has read the Markdown, so a backslash does
# not stop them. A space of no width does. Both link a commit's id, and Gitea
# also links !1 and [[page]].
_LINKING: Final = re.compile(
    r"[@#/]|\[(?=\\?\[)|!(?=\d)|gh(?=-\d)|www(?=\\?\.)|[0-9a-f]{6}(?=[0-9a-f])", re.IGNORECASE
)


def as_text(text: Untrusted) -> str:
    return _unlinked(quote_for_markdown(text))


def as_code(text: Untrusted) -> str:
    """A block that keeps its lines. A merge may copy it into a commit, where no fence counts."""
    code = _unlinked(cleaned(text.unquoted).unquoted)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}text\n{code}\n{fence}"


def _unlinked(text: str) -> str:
    return _LINKING.sub("\\g<0>\u200b", text)
