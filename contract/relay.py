"""What passes between a relay and the gate, and which pages a relay may ask for."""

import re
from collections.abc import Mapping
from typing import Any, Final, Literal
from urllib.parse import parse_qsl, urlencode

from pydantic import Field

from contract.shape import Shape

# The gate answers within this even if nothing has changed, so a longer silence is an absence.
FOLLOW_SECONDS: Final = 2
PAGE_MAX_BYTES: Final = 8_000_000
TARGET_MAX_CHARS: Final = 3000
# On a page that is drawn from the live state, which may be a moment behind the log.
ERASURE_HEADER: Final = "human42-erasure"
# The query with which a relay passes a form on, and the forms that a stranger can send.
RELAYED: Final = "relayed"
PUBLIC_FORMS: Final = frozenset({"/", "/contribute", "/suggest"})

_NAME: Final = r"[\w-]{1,100}"
# Each public page, and the parameters that it reads.
_PAGES: Final[Mapping[str, tuple[str, ...]]] = {
    rf"/|/t/{_NAME}": ("follow",),
    rf"/t/{_NAME}/share\.png": (),
    rf"/d/{_NAME}(/report\.(md|html))?": (),
    rf"/agents/{_NAME}|/changes": ("before",),
    rf"/changes/pictures/{_NAME}\.png": (),
    "/journal": ("before", "q", "status"),
    "/decisions": ("before", "q"),
    "/(about|agents|colophon|contribute|docs|incidents|money|privacy|refunds|status|terms)": (),
    r"/recording\.json": ("at",),
    rf"/renderer/{_NAME}": (),
    rf"/static/{_NAME}\.(css|js|svg)": (),
}


def public_target(path: str, query: str) -> str | None:
    """The one spelling of a public page's path and query, or None if it is no such page."""
    for pattern, names in _PAGES.items():
        if re.fullmatch(pattern, path, re.ASCII):
            given = dict(parse_qsl(query))
            read = urlencode([(name, given[name]) for name in names if name in given])
            target = f"{path}?{read}" if read else path
            return target if len(target) <= TARGET_MAX_CHARS else None
    return None


class Place(Shape):
    """How far a relay has followed the gate's feed."""

    stream: str | None = Field(None, max_length=50)
    after: int | None = None


class Terms(Shape):
    """What the world's owner has settled for every relay."""

    site: str
    pages_per_second: int
    keep_seconds: int


class News(Shape):
    """The gate's answer to a relay that follows the feed."""

    terms: Terms
    place: Place = Place()
    messages: tuple[dict[str, Any], ...] = Field((), description="As on `WS /v1/live`.")
    missing: Literal["api", "database"] | None = None
    engine_absent_seconds: int | None = None


class PageHead(Shape):
    """The first line of a fetched page. Its body follows."""

    status: int
    headers: dict[str, str]
