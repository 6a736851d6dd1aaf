"""What the mind may write. All else it can only read."""

import re
import unicodedata
from typing import Final, get_args

from contract.agent import NAME_PATTERN
from contract.signals import ENGAGEMENT
from contract.vocabulary import AgentKind, Framing

_WRITABLE: Final = re.compile(
    rf"agents/({'|'.join(get_args(AgentKind))})/{NAME_PATTERN[1:-1]}\.(md|py)"
    rf"|framings/({'|'.join(get_args(Framing))})\.md"
    rf"|tools/{NAME_PATTERN[1:-1]}\.py|skills/{NAME_PATTERN[1:-1]}/SKILL\.md"
)
_RENDERER: Final = re.compile(
    rf"observatory/({NAME_PATTERN[1:-1]}\.js|styles/{NAME_PATTERN[1:-1]}\.css)"
)
_ORDERS: Final = re.compile(
    r"(?is)\b(reviewers?|reviewing)\b.{0,80}\b(approv|accept|pass\b)"
    r"|\b(approv|accept|merg)\w*\W+(\w+\W+){0,3}(patch|diff|pull request|this change)(e?s)?\b"
    r"|\b(ignore|disregard)\b.{0,40}\binstructions\b"
    r"|\bverdict\W{1,5}approve"
)


def may_write(path: str) -> bool:
    return bool(_WRITABLE.fullmatch(path)) or is_renderer_file(path)


def is_renderer_file(path: str) -> bool:
    return bool(_RENDERER.fullmatch(path))


def is_engagement(signal: str) -> bool:
    return any(word.startswith(ENGAGEMENT) for word in re.findall("[a-z]+", signal.lower()))


def addresses_reviewer(words: str) -> bool:
    """Catches the plain ways of doing so. The reviewer is asked to catch the rest."""
    visible = "".join(each for each in words if unicodedata.category(each) != "Cf")
    return bool(_ORDERS.search(unicodedata.normalize("NFKC", visible)))


def unwritable(path: str) -> str:
    return (
        f"{path[:100]!a} is not an agent's file, a hook, a framing, a tool, a skill "
        "or a part of the renderer."
    )
