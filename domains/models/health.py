"""Sets aside a model that fails, and brings it back when a probe finds it well."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Final, Protocol

from contract.events import ModelDemoted, ModelLost, ModelRecovered
from contract.parameters import ModelCard
from contract.vocabulary import Failure
from domains.budget.calls import calls_in_the_last_hour, count_replies
from domains.budget.model_states import read_troubles
from domains.models.caller import MAX_RETRY_AFTER_SECONDS, Server
from domains.world.queries import latest_tick
from mind.routing import FAILOVER_TICKS, Trouble, fails_over
from substrate.db.database import Database
from substrate.db.log import appending, now
from substrate.llm.backoff import Backoff
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer
from substrate.settings import schema


class Probe(Protocol):
    async def __call__(self, model: ModelCard, *, every_kind: bool) -> None: ...


_NOT_ITS_FAULT: Final[frozenset[Failure]] = frozenset(
    {"no_model", "no_budget", "suspended", "restored", "filtered", "keeps_data"}
)
# A provider may fail one kind of call in these ways, and take the others.
_OF_ONE_KIND: Final[frozenset[Failure]] = frozenset({"rejected", "denied"})
# Any other failure may be down to one thought, and so only makes the model a suspect.
_SURELY_ITS_FAULT: Final[frozenset[Failure]] = frozenset({"unreachable", "denied", "hourly_budget"})


class ModelHealth:
    def __init__(
        self,
        database: Database,
        settings: schema.Broker,
        models: Sequence[ModelCard],
        servers: Mapping[str, Server],
    ) -> None:
        self._database = database
        self._models = models
        self._servers = servers
        self._failover = timedelta(seconds=settings.failover_seconds)
        self._probes = Backoff(settings.probe_seconds)
        self._retries = Backoff(4 * settings.backoff_seconds)
        # By model, how it last failed.
        self._suspects: dict[str, Failure] = {}
        self._asked_to_wait: dict[str, datetime] = {}
        self._counted_tick = 0

    def hold_back(self, call_context: CallContext, model: ModelCard) -> None:
        """Raises NoAnswer if it is too soon to send this act to this model."""
        if model.name in self._asked_to_wait and now() < self._asked_to_wait[model.name]:
            raise NoAnswer("rate_limited")
        if reason := self._retries.holding(f"{call_context.key} {model.name}"):
            raise NoAnswer(reason)

    def answered(self, call_context: CallContext, model: ModelCard) -> None:
        self._retries.clear(f"{call_context.key} {model.name}")
        # It may refuse one kind of call, and take every other.
        if self._suspects.get(model.name) != "rejected":
            self._probes.clear(model.name)
            self._suspects.pop(model.name, None)

    def suspect(self, model: ModelCard, reason: Failure) -> None:
        """Has it probed at once, while the call that failed is still being tried again."""
        self._suspects.setdefault(model.name, reason)

    async def failed(self, call_context: CallContext, model: ModelCard, failure: NoAnswer) -> None:
        if failure.reason in _NOT_ITS_FAULT:
            return
        if not call_context.seated:
            self._retries.failed(f"{call_context.key} {model.name}", failure)
        long_wait = failure.retry_after_seconds > MAX_RETRY_AFTER_SECONDS
        if long_wait:
            self._asked_to_wait[model.name] = now() + timedelta(seconds=failure.retry_after_seconds)
        if not (long_wait or failure.reason in _SURELY_ITS_FAULT):
            self._suspects[model.name] = failure.reason
        elif await self._lose(model, failure.reason):
            self._probes.failed(model.name, failure)

    async def tend(self, probe: Probe) -> None:
        self._retries.forget_old()
        await self._fail_over()
        async with self._database.autocommit() as connection:
            troubles = await read_troubles(connection, self._models)
        await asyncio.gather(
            *(self._look_at(model, troubles.get(model.name), probe) for model in self._models)
        )

    async def _look_at(self, model: ModelCard, trouble: Trouble | None, probe: Probe) -> None:
        state = trouble.state if trouble else "ok"
        if trouble and trouble.reason == "hourly_budget":
            return await self._recover_if_rested(model)
        served = trouble and state == "failed_over" and now() >= trouble.since + self._failover
        due = state == "lost" or served or (model.name in self._suspects and state != "suspended")
        if not due or self._probes.holding(model.name):
            return None
        if not await self._servers[model.provider].answers():
            await self._lose(model, "unreachable")
            return None
        reasons = self._suspects.pop(model.name, None), trouble and trouble.reason
        try:
            await probe(model, every_kind=not _OF_ONE_KIND.isdisjoint(reasons))
        except NoAnswer as failure:
            reason = "denied" if failure.reason == "filtered" else failure.reason
            if reason not in _NOT_ITS_FAULT:
                self._probes.failed(model.name, failure)
                await self._lose(model, reason)
        else:
            if state == "lost" or served:
                await self._recover(model)

    async def _recover_if_rested(self, model: ModelCard) -> None:
        async with self._database.autocommit() as connection:
            used = await calls_in_the_last_hour(connection, model)
        # With less than half of its hour left, a committee would run out again part way.
        if model.requests_per_hour is None or 2 * used <= model.requests_per_hour:
            await self._recover(model)

    async def _fail_over(self) -> None:
        async with self._database.autocommit() as connection:
            tick = await latest_tick(connection)
            last = tick.opened.tick - (tick.verdicts is None) if tick else 0
            if last < FAILOVER_TICKS or last == self._counted_tick:
                return
            counts = await count_replies(connection, last - FAILOVER_TICKS + 1, last)
        for model in self._models:
            replies, invalid = counts.get(model.name, (0, 0))
            if fails_over(replies, invalid):
                async with appending(self._database) as log:
                    if not await read_troubles(log.connection, [model]):
                        demoted = ModelDemoted(model=model.name, replies=replies, invalid=invalid)
                        await log.append(demoted)
        self._counted_tick = last

    async def _lose(self, model: ModelCard, reason: Failure) -> bool:
        """Returns whether this was news."""
        async with appending(self._database) as log:
            known = (await read_troubles(log.connection, [model])).get(model.name)
            if known and known.state != "failed_over" and known.reason in (reason, "suspended"):
                return False
            await log.append(ModelLost(model=model.name, reason=reason))
            return True

    async def _recover(self, model: ModelCard) -> None:
        async with appending(self._database) as log:
            known = (await read_troubles(log.connection, [model])).get(model.name)
            if known and known.state != "suspended":
                await log.append(ModelRecovered(model=model.name))
