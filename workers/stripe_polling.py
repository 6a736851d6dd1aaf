"""The broker's dealings with Stripe. A world with no settings for it never imports its SDK."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final

from temporalio.client import Client
from temporalio.service import RPCError

from contract import steps
from domains.billing import polls
from domains.billing.polling_pace import can_spare, is_due
from domains.billing.processing import OrderProcessor
from domains.billing.queries import state_funds
from domains.models.service import Broker
from substrate.db.database import Database
from substrate.db.log import appending, now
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
            opened = opened or await self.open_shop(settings)
            if not await broker.pause_guard.holding(steps.BROKER_QUEUE) and await self.is_due(
                settings
            ):
                # The engine may not have made the schedule yet.
                with suppress(RPCError):
                    if not (await schedule.describe()).schedule.state.paused:
                        await schedule.trigger()

        return [
            Loop(poll_early, _LOOK_SECONDS),
            Loop(selling.moderate_paid_remarks, _LOOK_SECONDS),
            Loop(selling.settle, _SETTLE_SECONDS),
        ]

    async def open_shop(self, settings: Stripe) -> bool:
        """The links or the key may have changed since the last start."""
        async with appending(self.database) as log:
            await state_funds(log, settings.funds_micros)
            await polls.want_sweep(log.connection)
        return True

    async def is_due(self, settings: Stripe) -> bool:
        async with self.database.autocommit() as connection:
            state = await polls.read_polling(connection)
            if not is_due(state, settings, now()):
                return False
            usage = await polls.read_usage(connection)
        return not state.attempted_at or can_spare(usage, settings, awaited=state.awaited)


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
