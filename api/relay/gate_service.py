"""What a relay may do at the gate: follow the feed, and read public pages as a stranger."""

import json
import time
from collections import defaultdict
from contextlib import aclosing, suppress
from typing import Final

import httpx2

from api.relay.gate_feed import GateFeed
from contract.errors import Unavailable
from contract.relay import (
    FOLLOW_SECONDS,
    PAGE_MAX_BYTES,
    News,
    PageHead,
    Place,
    Terms,
    public_target,
)
from contract.wording.thought_wording import NO_DATABASE
from domains.world.queries import PRESENCE_SECONDS, seconds_absent
from substrate.db.database import Database, promptly
from substrate.gate import protocol
from substrate.gate.allowance import Allowance
from substrate.gate.jobs import show_host
from substrate.gate.server import GateRequest, Methods, read_body
from substrate.gate.tokens import Refused
from substrate.settings.schema import Settings

# Beyond the owner's rate, for the front page and its files, which a relay keeps at hand.
_UPKEEP_PER_SECOND: Final = 5
_PAGES_AT_ONCE: Final = 150
_FOLLOWS_PER_SECOND: Final = 30
_PAGE_SECONDS: Final = 8
# Like a browser's, so that an error comes as a page. It has nothing from the relay.
_ASKING: Final = {"accept": "text/html", "accept-encoding": "identity"}
# The relay sets its own headers for caches, and no visitor's cookie may leave by this way.
_KEPT_BACK: Final = frozenset(
    {"set-cookie", "cache-control", "vary", "etag", "last-modified", "date", "accept-ranges"}
    | {"content-length", "transfer-encoding", "connection"}
)


class RelayService:
    """The gate's methods for relays. It limits each one itself, and so need not trust it."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._api_url = settings.observatory.local_url
        self._terms = Terms(site=settings.observatory.url, **settings.relays.model_dump())
        self.feed = GateFeed(self._api_url)
        # Not a client, which would keep cookies and could follow a redirect.
        self._api = httpx2.AsyncHTTPTransport()
        rate = settings.relays.pages_per_second + _UPKEEP_PER_SECOND
        self._pages = defaultdict[str, Allowance](lambda: Allowance(rate, _PAGES_AT_ONCE))
        self._follows = defaultdict[str, Allowance](
            lambda: Allowance(_FOLLOWS_PER_SECOND, _FOLLOWS_PER_SECOND)
        )
        self._noted_at = defaultdict[str, float](lambda: float("-inf"))
        self._engine_absent_seconds: int | None = None

    @property
    def methods(self) -> Methods:
        return {protocol.FOLLOW_FEED: self._follow, protocol.GET_PAGE: self._page}

    async def close(self) -> None:
        await self._api.aclose()

    async def _follow(self, visit: GateRequest) -> bytes:
        place, hub = read_body(Place, visit), self.feed.hub
        if not self._follows[visit.holder].take():
            raise Unavailable("This relay asks too often.", "Give each relay its own certificate.")
        await self._note(visit.holder)
        await self.feed.wait_past(place.stream, place.after, FOLLOW_SECONDS)
        # Either way, what the gate holds may have been redacted since.
        if not self.feed.following:
            news = News(terms=self._terms, missing="api")
        elif hub.state["world"]["activity"] == NO_DATABASE:
            news = News(terms=self._terms, missing="database")
        else:
            news = News(
                terms=self._terms,
                place=Place(stream=hub.stream, after=hub.seq),
                messages=tuple(json.loads(m.text) for m in hub.since(place.stream, place.after)),
                engine_absent_seconds=self._engine_absent_seconds,
            )
        return news.model_dump_json().encode()

    async def _note(self, relay: str) -> None:
        """Tells `doctor` that the relay is there, and finds out whether the engine is."""

        async def note() -> None:
            async with self._database.autocommit() as connection:
                await show_host(connection, relay, "relay")
                self._engine_absent_seconds = await seconds_absent(connection, "engine")

        if time.monotonic() >= self._noted_at[relay] + PRESENCE_SECONDS:
            with suppress(Unavailable):
                await promptly(note(), PRESENCE_SECONDS)
            self._noted_at[relay] = time.monotonic()

    async def _page(self, visit: GateRequest) -> bytes:
        target = visit.body.decode(errors="replace")
        path, _, query = target.partition("?")
        if public_target(path, query) != target:
            raise Refused("That is no public page.")
        if not self._pages[visit.holder].take():
            raise Unavailable("This relay asks too often.", "Ask again later.")
        timeout = {"timeout": httpx2.Timeout(_PAGE_SECONDS).as_dict()}
        request = httpx2.Request("GET", self._api_url + target, headers=_ASKING, extensions=timeout)
        try:
            async with aclosing(await self._api.handle_async_request(request)) as answer:
                body = await answer.aread()
        except httpx2.TransportError:
            raise Unavailable("The api did not answer.", "Ask again later.") from None
        if len(body) > PAGE_MAX_BYTES:
            raise Unavailable("That page is too large for a relay.", "Read it at the api.")
        headers = {name: value for name, value in answer.headers.items() if name not in _KEPT_BACK}
        head = PageHead(status=answer.status_code, headers=headers)
        return head.model_dump_json().encode() + b"\n" + body
