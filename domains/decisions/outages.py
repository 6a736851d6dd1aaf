"""Lets a decision wait out an outage of its models, up to a deadline."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Final

from sqlalchemy import func

from contract.steps import WaitingForModel
from contract.vocabulary import Failure
from domains.budget.calls import count_failures
from domains.budget.model_states import read_troubles
from domains.decisions.tables import questions
from domains.world.queries import read_parameters
from mind.routing import is_out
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


@dataclass(frozen=True)
class OutageGuard:
    database: Database
    patience: timedelta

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
        waiting = questions.update().where(
            questions.c.decision == decision, questions.c.waiting_for.is_not(None)
        )
        async with self.database.autocommit() as connection:
            await connection.execute(waiting.values(waiting_for=None, waiting_until=None))

    async def _may_pass(self, call_context: CallContext, reason: Failure) -> bool:
        if reason != "timeout":
            return reason in _PASSING
        async with self.database.autocommit() as connection:
            return await count_failures(connection, None, call_context.key, reason) < _TIMEOUTS_MAX

    async def _all_set_aside(self, call_context: CallContext) -> Failure | None:
        async with self.database.autocommit() as connection:
            registry = (await read_parameters(connection)).models
            able = [
                each
                for each in registry
                if call_context.role in each.roles and call_context.allows(each)
            ]
            troubles = await read_troubles(connection, able)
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
