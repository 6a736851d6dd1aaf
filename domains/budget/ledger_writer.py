"""Takes the broker's entries to the ledger. Those that come together share one transaction."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Final

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_fixed

from contract.parameters import Caps, ModelCard
from contract.vocabulary import Failure
from domains.budget import ledger
from domains.budget.calls import StoredReply, look_up
from domains.budget.ledger import Reservation, Settlement
from mind.routing import Troubles
from substrate.db.batches import Batches
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.db.log import now
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer

# How long a reply that was paid for waits for the database to come back.
SETTLE_GRACE_SECONDS: Final = 30
RESEARCH: Final = "research"


class LedgerWriter:
    """Reserves and settles the broker's calls, in batches."""

    def __init__(
        self,
        database: Database,
        caps: Caps,
        models: Sequence[ModelCard],
        payer: "LedgerWriter | None" = None,
    ) -> None:
        """Each paid call is also reserved and settled in the `payer`'s ledger, without words."""
        self._payer = payer
        self._paid_there: set[str] = set()
        self._database = database
        self._caps = caps
        self._models = models
        self._questions = Batches(self._look_up_all)
        self._reservations = Batches(self._reserve_all)
        self._settlements = Batches(self._settle_all)

    async def look_up(self, call_context: CallContext) -> tuple[list[StoredReply], Troubles]:
        """What the act was already told, and which models are in trouble."""
        return await self._questions.add(call_context)

    async def reserve(self, reservation: Reservation) -> str:
        """Returns the call's id, or raises NoAnswer. Only then may the request be sent."""
        await self._reserve_here(reservation)
        if self._payer and reservation.micros:
            call_context = CallContext(
                f"{RESEARCH}/{reservation.call}", reservation.call_context.role, "decisions"
            )
            try:
                await self._payer.reserve(
                    replace(reservation, call_context=call_context, purpose=RESEARCH, request="")
                )
            except BaseException:
                await self.settle(Settlement(reservation.call, "lost", cost_micros=0))
                raise
            self._paid_there.add(reservation.call)
        return reservation.call

    async def _reserve_here(self, reservation: Reservation) -> None:
        asked = self._reservations.add(reservation)
        try:
            refusal = await asyncio.shield(asked)
        except asyncio.CancelledError:
            if await asked is None:
                await self.settle(Settlement(reservation.call, "lost", cost_micros=0))
            raise
        if refusal:
            raise NoAnswer(refusal, wanted_micros=reservation.micros)

    async def settle(self, settlement: Settlement) -> None:
        if self._payer and settlement.call in self._paid_there:
            self._paid_there.remove(settlement.call)
            await self._payer.settle(replace(settlement, reply=None))
        await asyncio.shield(self._settlements.add(settlement))

    async def tidy(self) -> None:
        """Charges the calls of processes that died, and logs any that a closing ballot missed."""
        async with self._database.transaction() as connection:
            overdue = await ledger.overdue_calls(connection, now())
            await ledger.log_unsealed_calls(connection)
        await asyncio.gather(*(self.settle(Settlement(call, "lost")) for call in overdue))

    async def _look_up_all(
        self, call_contexts: Sequence[CallContext]
    ) -> list[tuple[list[StoredReply], Troubles]]:
        async with self._database.autocommit() as connection:
            recorded, troubles = await look_up(connection, call_contexts, self._models)
        return [(each, troubles) for each in recorded]

    async def _reserve_all(self, reservations: Sequence[Reservation]) -> list[Failure | None]:
        async with self._database.transaction() as connection:
            return await ledger.reserve(connection, reservations, self._caps)

    @retry(
        retry=retry_if_exception_type(DatabaseUnavailable),
        wait=wait_fixed(1),
        stop=stop_after_attempt(SETTLE_GRACE_SECONDS + 1),
        reraise=True,
    )
    async def _settle_all(self, settlements: Sequence[Settlement]) -> list[None]:
        async with self._database.transaction() as connection:
            await ledger.settle(connection, settlements)
        return [None] * len(settlements)
