"""Brings the ledger up to date with Stripe.

A poll reads the events since the last one, which is a single request however many payments there
have been. Once a day, a sweep reads the objects themselves, which catches whatever events missed.
Both may see anything any number of times.
"""

import logging
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Final

from contract.errors import Human42Error
from contract.money import Purpose
from domains.billing import booking, polls
from domains.billing.polling_pace import Polling, is_due
from domains.billing.polls import LinkState
from substrate.db.database import Database
from substrate.db.log import now
from substrate.integrations.stripe.api import Missing, Refused, StripeApi
from substrate.integrations.stripe.facts import Checkout, Reversal
from substrate.settings.payments import Stripe

# An event may be listed a little after its time, and the two clocks may differ.
_OVERLAP: Final = timedelta(minutes=5)
_SWEEP_EVERY: Final = timedelta(days=1)
# Stripe lists checkouts by when they were opened, and one can be paid for 24 hours.
_PAYABLE_FOR: Final = timedelta(hours=25)
# From a link's last sweep. It may have left the settings a day later, with a checkout just opened.
_LINGERS_FOR: Final = timedelta(days=3)
_PENDING_FOR: Final = timedelta(days=60)
# For how long a refund may still fail, or a dispute be decided.
_CONTESTED_FOR: Final = timedelta(days=180)

_log = logging.getLogger(__name__)


class Poller:
    """Reads new payments, refunds and disputes from Stripe, and books them."""

    def __init__(self, database: Database, settings: Stripe, stripe: StripeApi) -> None:
        self._database = database
        self._settings = settings
        self._stripe = stripe

    async def poll(self) -> None:
        """A failure is recorded and not raised. The next poll starts from the same place."""
        began, failure = now(), None
        async with self._database.autocommit() as connection:
            state = await polls.read_polling(connection)
        try:
            self._stripe.take_key()
            await self._catch_up(state, began)
        except Human42Error as error:
            failure = str(error)
            if failure != state.failure:
                _log.warning("a poll of Stripe failed", exc_info=error)
        async with self._database.transaction() as connection:
            if state.attempted_at and is_due(state, self._settings, began):
                await polls.count_extra_read(connection)
            await polls.record_poll(connection, began, failure, live=self._stripe.live)

    async def _catch_up(self, state: Polling, began: datetime) -> None:
        try:
            await self._read_news((state.read_until or began) - _OVERLAP)
        except Refused:
            # That needs mending, but those who have paid need not wait for it.
            await self._sweep(state, began)
            raise
        if state.sweep_wanted or not state.swept_at or began - state.swept_at >= _SWEEP_EVERY:
            await self._sweep(state, began)

    async def _read_news(self, since: datetime) -> None:
        async with self._database.autocommit() as connection:
            recent = await polls.links_swept_since(connection, since - _LINGERS_FOR)
        links = recent | self._settings.links
        latest: dict[str, Reversal] = {}
        async for page in self._stripe.news(since):
            await self._book([each for each in page if isinstance(each, Checkout)], links)
            for reversal in (each for each in page if isinstance(each, Reversal)):
                latest.setdefault(reversal.id, reversal)
        # Last, since the payments that they reverse may be on later pages.
        await booking.book_reversals(self._database, list(latest.values()))

    async def _sweep(self, state: Polling, began: datetime) -> None:
        async with self._database.autocommit() as connection:
            known = await polls.read_links(connection)
            pending = await booking.pending_sessions(connection, began - _PENDING_FOR)
        links = self._settings.links
        marks = {link: known.get(link, LinkState()).swept_at for link in links}
        swept = []
        for link, mark in marks.items():
            described = await describe_link(self._stripe, link)
            async with self._database.transaction() as connection:
                await polls.record_link(connection, link, links[link], described)
            # A link that does not exist has its own notice, and must not hold up the others.
            with suppress(Missing):
                async for page in self._stripe.checkouts(link, mark and mark - _PAYABLE_FOR):
                    await self._book(page, links)
                swept.append(link)
        for session in pending:
            with suppress(Missing):
                await self._book([await self._stripe.checkout(session)], links)
        since = [state.swept_at, *(marks[link] for link in swept)]
        earliest = min(filter(None, since)) - _CONTESTED_FOR if all(since) else None
        async for reversals in self._stripe.reversals(earliest):
            await booking.book_reversals(self._database, reversals)
        async with self._database.transaction() as connection:
            await polls.record_sweep(connection, swept, began)

    async def _book(self, checkouts: list[Checkout], links: Mapping[str, Purpose]) -> None:
        of_this_mode = [each for each in checkouts if each.livemode == self._stripe.live]
        await booking.book_checkouts(self._database, of_this_mode, links)


async def describe_link(stripe: StripeApi, link: str) -> LinkState:
    try:
        found = await stripe.link(link)
    except Refused as refusal:
        return LinkState(problem=str(refusal))
    return LinkState(found.url, found.amount_micros, found.problem)
