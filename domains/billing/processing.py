"""The broker's side of an order: it moderates paid remarks, and settles what has ended."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Final

from contract.events import AsideAllowed
from contract.steps import INTAKE_QUEUE
from domains.billing.settling import open_order, settle, settle_orders
from domains.billing.tables import PaidRemarkRow
from domains.budget.calls import fails_alone
from domains.committees.paid_remarks import unmoderated_paid_remarks
from domains.models.service import Broker
from domains.world.pause_guard import Held
from substrate.db.database import Database
from substrate.db.log import appending
from substrate.db.texts import read_texts
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer

_LONGEST_WAIT_SECONDS: Final = 30


@dataclass
class OrderProcessor:
    """Moderates paid remarks, and settles the orders that have ended."""

    database: Database
    broker: Broker
    # By order, how often no moderator has answered, and when to ask again.
    _retries: dict[str, tuple[int, float]] = field(default_factory=dict)

    async def settle(self) -> None:
        """It starts no work, so refunds go on while the mind is held."""
        await settle_orders(self.database)

    async def moderate_paid_remarks(self) -> None:
        async with self.database.autocommit() as connection:
            waiting = await unmoderated_paid_remarks(connection)
        self._retries = {each.id: self._retries.get(each.id, (0, 0)) for each in waiting}
        due = [each for each in waiting if self._retries[each.id][1] <= time.monotonic()]
        if due and not await self.broker.pause_guard.holding(INTAKE_QUEUE):
            # Every broker looks, and each would pay for the same reading.
            async with self.database.advisory_lock("paid remarks") as alone:
                if alone:
                    await asyncio.gather(*map(self._moderate, due))

    async def _moderate(self, remark: PaidRemarkRow) -> None:
        """With no model to answer it waits, unread, until it is refunded."""
        async with self.database.autocommit() as connection:
            stored = (await read_texts(connection, [remark.text_id])).get(remark.text_id)
        if stored is None:
            return
        key, model, prohibited = f"aside/{remark.id}", None, None
        call_context = CallContext(key, "moderator", "intake", [remark.text_id], remark.thought)
        try:
            model, prohibited = await self.broker.moderate(call_context, stored.text)
        except Held:
            return
        except NoAnswer as failure:
            failures = self._retries[remark.id][0] + 1
            wait_seconds = min(2 ** min(failures, 12), _LONGEST_WAIT_SECONDS)
            self._retries[remark.id] = failures, time.monotonic() + wait_seconds
            async with self.database.autocommit() as connection:
                hopeless = await fails_alone(connection, key, remark.thought)
            if not hopeless and failure.reason not in ("too_long", "filtered"):
                return
        async with appending(self.database) as log:
            if (order := await open_order(log.connection, remark.id)) is None or order.allowed:
                return
            if model is None or prohibited:
                await settle(log, order, "refused" if prohibited else "unreadable", prohibited)
            else:
                await log.append(
                    AsideAllowed(thought=order.thought, order=order.id, moderator=model)
                )
