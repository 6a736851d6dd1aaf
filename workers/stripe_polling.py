"""The broker's dealings with Stripe. A world with no settings for it never imports its SDK."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final

from temporalio.client import Client
from temporalio.service import RPCError

from contract import steps
from domains.billing import polls
from domains.billing.processing import OrderProcessor
from domains.models.service import Broker
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.payments import Stripe
from workers.loops import Loop

if TYPE_CHECKING:
    from domains.billing.poller import Poller

_LOOK_SECONDS: Final = 1
_SETTLE_SECONDS: Final = 2


@dataclass(frozen=True)
class StripePolling:
    database: Database
    settings: Stripe | None
    poller: "Poller | None" = None

    async def poll(self) -> None:
        """With no settings it does nothing, so that a poll left over from before can end."""
        if self.poller:
            await self.poller.poll()

    def loops(self, client: Client, broker: Broker) -> list[Loop]:
        if (settings := self.settings) is None:
            return []
        schedule = client.get_schedule_handle(steps.upkeep_workflow_id(steps.PAYMENTS.name))
        selling, opened = OrderProcessor(self.database, broker), False

        async def poll_early() -> None:
            nonlocal opened
            if not opened:
                await polls.begin_polling(self.database, settings)
                opened = True
            held = await broker.pause_guard.holding(steps.BROKER_QUEUE)
            if not held and await polls.is_poll_due(self.database, settings):
                # The engine may not have made the schedule yet.
                with suppress(RPCError):
                    if not (await schedule.describe()).schedule.state.paused:
                        await schedule.trigger()

        return [
            Loop(poll_early, _LOOK_SECONDS),
            Loop(selling.moderate_paid_remarks, _LOOK_SECONDS),
            Loop(selling.settle, _SETTLE_SECONDS),
        ]


@asynccontextmanager
async def stripe_polling(
    database: Database, settings: Stripe | None, folders: Folders
) -> AsyncIterator[StripePolling]:
    if settings is None:
        yield StripePolling(database, None)
        return
    from domains.billing.poller import Poller
    from substrate.integrations.stripe.api import StripeApi

    async with StripeApi(settings, folders.home) as stripe:
        yield StripePolling(database, settings, Poller(database, settings, stripe))
