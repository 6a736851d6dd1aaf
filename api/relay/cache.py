"""A relay's pages. However many visitors ask, and for whatever, home is asked at a fixed rate."""

import asyncio
from collections import OrderedDict
from functools import cache, lru_cache
from http import HTTPStatus
from importlib.resources import files
from typing import Final

from api.relay.copies import Copy, is_file
from api.relay.link import Link
from api.relay.picture import Picture
from contract.relay import ERASURE_HEADER
from substrate.gate.allowance import Allowance

CACHE_BYTES: Final = 128_000_000
PAGES_AT_ONCE: Final = 30
OWN_PAGES_AT_ONCE: Final = 20
_ADDRESSES_KEPT: Final = 10_000
_RETRY_SECONDS: Final = 1
_WAIT_FOR_NEWER_SECONDS: Final = 1
# Longer than the api's live state lags behind the log.
_CATCH_UP_SECONDS: Final = 0.25


class PageCache:
    """Holds the front page and its files always, and other pages while there is room."""

    def __init__(
        self, picture: Picture, link: Link, own: str | None, most_bytes: int = CACHE_BYTES
    ) -> None:
        self._picture = picture
        self._link = link
        self._own = own
        self._most_bytes = most_bytes
        self.size_bytes = 0
        self._copies: OrderedDict[str, Copy] = OrderedDict()
        self._fetching: dict[str, asyncio.Task[None]] = {}
        self._generation = picture.generation
        self._allowance = Allowance(0, PAGES_AT_ONCE)
        self._allowance_of = lru_cache(_ADDRESSES_KEPT)(lambda _: Allowance(0, OWN_PAGES_AT_ONCE))
        self._failed_at: dict[str, float] = {}

    async def get(self, target: str, address: str | None = None) -> Copy | None:
        """An old copy if no new one can be had, but never one from before a redaction."""
        if fetching := self._refresh(target, address):
            patience = _WAIT_FOR_NEWER_SECONDS if self._held(target) else None
            await asyncio.wait([fetching], timeout=patience)
        if copy := self._held(target):
            self._copies.move_to_end(target)
        return copy

    async def keep_front_page(self) -> None:
        """So that an outage finds it at hand, and it costs home the same for any crowd."""
        for target in self._essentials():
            if fetching := self._refresh(target):
                await fetching

    def _essentials(self) -> tuple[str, ...]:
        renderer = self._picture.hub.state.get("world", {}).get("renderer") or "stock"
        return ("/", f"/renderer/{renderer}", "/renderer/stock", *_static_files())

    def _held(self, target: str) -> Copy | None:
        if self._generation != self._picture.generation:
            self._generation = self._picture.generation
            for each in [each for each in self._copies if not is_file(each)]:
                self._drop(each)
        return self._copies.get(target)

    def _refresh(self, target: str, address: str | None = None) -> asyncio.Task[None] | None:
        """The fetch to wait for, if the copy is not fresh and home may be asked."""
        now, copy = self._picture.clock(), self._held(target)
        if (copy and now < copy.fetched_at + copy.fresh_seconds) or not self._picture.in_touch:
            return None
        if target not in self._fetching and self._may_ask(target, now, address):
            self._fetching[target] = asyncio.create_task(self._fetch(target))
        return self._fetching.get(target)

    def _may_ask(self, target: str, now: float, address: str | None = None) -> bool:
        # No crowd can use up the front page's share.
        if target in self._essentials():
            return target not in self._failed_at or now >= self._failed_at[target] + _RETRY_SECONDS
        terms = self._picture.terms
        self._allowance.per_second = terms.pages_per_second if terms else 0
        if address is not None:
            # Or else one visitor who asks for missing pages would leave the others none.
            (own := self._allowance_of(address)).per_second = self._allowance.per_second / 4
            if not own.take():
                return False
        return self._allowance.take()

    async def _fetch(self, target: str) -> None:
        try:
            if await self._was_overtaken(target):
                await asyncio.sleep(_CATCH_UP_SECONDS)
                if self._may_ask(target, self._picture.clock()):
                    await self._was_overtaken(target)
        finally:
            del self._fetching[target]

    async def _was_overtaken(self, target: str) -> bool:
        """Fetches a page, and keeps it unless words were erased while it was on its way."""
        picture, generation = self._picture, self._picture.generation
        fetched = await self._link.fetch(target)
        if not (fetched and picture.terms) or fetched[0].status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            if target in self._essentials():
                self._failed_at[target] = picture.clock()
            return False
        head, body = fetched
        drawn_after = head.headers.get(ERASURE_HEADER, picture.erasure)
        if (generation, drawn_after) != (picture.generation, picture.erasure):
            return True
        site = picture.terms.site
        self._keep(target, Copy.of(target, head, body, picture.clock(), site=site, own=self._own))
        return False

    def _keep(self, target: str, copy: Copy) -> None:
        if self._held(target):
            self._drop(target)
        self._copies[target] = copy
        self.size_bytes += copy.size_bytes
        spared = {target, *self._essentials()}
        while self.size_bytes > self._most_bytes and (
            oldest := next((each for each in self._copies if each not in spared), None)
        ):
            self._drop(oldest)

    def _drop(self, target: str) -> None:
        self.size_bytes -= self._copies.pop(target).size_bytes


@cache
def _static_files() -> tuple[str, ...]:
    """Only the names are this release's. The files are home's, and so match its pages."""
    names = {"hues.css", *(each.name for each in (files("api") / "static").iterdir())}
    return tuple(f"/static/{name}" for name in sorted(names))
