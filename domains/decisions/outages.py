"""Lets a decision wait out an outage of its models, up to a deadline."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Final

from sqlalchemy import func, text

from contract.parameters import ModelCard
from contract.steps import WaitingForModel
from contract.vocabulary import Failure
from domains.budget.calls import count_failures
from domains.budget.model_states import read_troubles
from domains.decisions.tables import questions
from mind.routing import Troubles, is_out
from substrate.db.batches import Batches
from substrate.db.database import Database
from substrate.db.log import now
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer

_PASSING: Final[frozenset[Failure]] = frozenset(
    {"unreachable", "rate_limited", "hourly_budget", "suspended", "restored"}
)
# Of one act. Each may be billed in full, and a model that is really down is set aside sooner.
_TIMEOUTS_MAX: Final = 12
_LOOK_SECONDS: Final = 10
_STOP_WAITING: Final = text("""
    UPDATE questions SET waiting_for = NULL, waiting_until = NULL
    WHERE decision = ANY (:decisions) AND waiting_for IS NOT NULL
""")


class OutageGuard:
    """Every seat asks it before and after its call, so those that ask together share a query."""

    def __init__(
        self, database: Database, models: Sequence[ModelCard], patience: timedelta
    ) -> None:
        self.database = database
        self.patience = patience
        self._models = models
        self._troubles = Batches(self._read_troubles)
        self._answered = Batches(self._stop_all_waiting)

    async def wait_for_models(self, call_context: CallContext) -> None:
        """While all that could serve are set aside, none is called: a failure may be billed."""
        if self.patience and (reason := await self._all_set_aside(call_context)):
            await self._wait(call_context, reason)

    async def wait_after(self, call_context: CallContext, failure: NoAnswer) -> None:
        """Returns if waiting would not help, or has gone on for long enough."""
        if self.patience and await self._may_pass(call_context, failure.reason):
            await self._wait(call_context, failure.reason)
        await self.wait_for_models(call_context)

    async def stop_waiting(self, decision: str) -> None:
        await self._answered.add(decision)

    async def _stop_all_waiting(self, decisions: Sequence[str]) -> list[None]:
        async with self.database.autocommit() as connection:
            await connection.execute(_STOP_WAITING, {"decisions": list(decisions)})
        return [None] * len(decisions)

    async def _read_troubles(self, readers: Sequence[None]) -> list[Troubles]:
        async with self.database.autocommit() as connection:
            return [await read_troubles(connection, self._models)] * len(readers)

    async def _may_pass(self, call_context: CallContext, reason: Failure) -> bool:
        if reason != "timeout":
            return reason in _PASSING
        async with self.database.autocommit() as connection:
            return await count_failures(connection, None, call_context.key, reason) < _TIMEOUTS_MAX

    async def _all_set_aside(self, call_context: CallContext) -> Failure | None:
        troubles = await self._troubles.add(None)
        able = [m for m in self._models if call_context.role in m.roles and call_context.allows(m)]
        out = able and all(is_out(model, troubles) for model in able)
        return troubles[able[0].name].reason if out else None

    async def _wait(self, call_context: CallContext, reason: Failure) -> None:
        deadline = func.coalesce(questions.c.waiting_until, now() + self.patience)
        noting = questions.update().filter_by(decision=call_context.decision)
        noting = noting.values(waiting_for=reason, waiting_until=deadline)
        async with self.database.autocommit() as connection:
            until = await connection.scalar(noting.returning(questions.c.waiting_until))
        if now() < until:
            raise WaitingForModel(reason, _LOOK_SECONDS)
