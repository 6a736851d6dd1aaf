"""RSS and Atom."""

import io
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Final

import feedparser

from contract.figures import counted
from contract.text import cleaned
from substrate.settings.sources import Source
from substrate.sources import web
from substrate.sources.items import Cursor, Item, Poll, SourceFailed, item_text, text_of_html

ITEMS_MAX: Final = 1000
_ACCEPTED: Final = "application/atom+xml, application/rss+xml, application/xml;q=0.9, */*;q=0.1"
_VALIDATORS: Final = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


def poll(source: Source, secret: str | None, cursor: Cursor | None) -> Poll:
    headers = {"Accept": _ACCEPTED, **(cursor or {})}
    auth = (source.user, secret) if source.user and secret else None
    if secret and not auth:
        headers["Authorization"] = f"Bearer {secret}"
    reply = web.get(source.url or "", headers, auth=auth)
    if reply.unchanged and cursor:
        return Poll(items=(), cursor=cursor, summary="The feed has not changed.")
    items = read_feed(reply.content, reply.charset)
    validators = {
        asked: value
        for given, asked in _VALIDATORS.items()
        if (value := reply.headers.get(given)) and value.isascii() and value.isprintable()
    }
    summary = f"The feed has {counted(len(items), 'item')}."
    return Poll(items=items, cursor=validators, summary=summary)


def read_feed(content: bytes, charset: str | None = None) -> list[Item]:
    feed = feedparser.parse(
        # The library would take plain bytes for the name of a file to open.
        io.BytesIO(content),
        response_headers=charset and {"content-type": f"application/xml; charset={charset}"},
        # No markup is kept, so there is none to make safe.
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    if not feed.get("version"):
        raise SourceFailed(
            "The server's answer is not an RSS or Atom feed.",
            "Give the address of the feed itself, not of a page that links to it.",
        )
    items = [_item(entry) for entry in reversed(feed.entries)]
    if all(item.published_at for item in items):
        items.sort(key=lambda item: item.published_at or 0)
    return items[-ITEMS_MAX:]


def _item(entry: Any) -> Item:
    title = _plain(entry.get("title_detail"))
    bodies = map(_plain, (entry.get("summary_detail"), *entry.get("content", ())))
    text = item_text(title, next(filter(str.strip, bodies), ""))
    # Some feeds give every item the same link, so a link alone does not tell them apart.
    key = (
        entry.get("id") or f"{entry.get('link')} {entry.get('published')} {title or text.unquoted}"
    )
    return Item(key=cleaned(key), text=text, published_at=_published_at(entry))


def _plain(part: Any) -> str:
    if part and "html" in part["type"]:
        return text_of_html(part["value"])
    return str(part["value"]) if part and part["type"].startswith("text/") else ""


def _published_at(entry: Any) -> datetime | None:
    with suppress(TypeError, ValueError):
        dated = entry.get("published_parsed") or entry.get("updated_parsed")
        year, month, day, hour, minute, second, *_ = dated
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    return None
