"""The mind's only way to a model: picks the pair and the manner of asking, and falls back."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from typing import Self

from contract.control import Queue
from contract.parameters import ModelCard
from contract.steps import BROKER_QUEUE, OBSERVER_QUEUE
from contract.text import Untrusted
from contract.vocabulary import SUB_CAP_OF, ProhibitedClass, SubCap
from domains.budget.ledger_writer import LedgerWriter
from domains.budget.model_states import read_tallies
from domains.models.caller import Caller, Server
from domains.models.health import ModelHealth
from domains.models.probes import probes_for
from domains.models.pulled import PulledServer
from domains.models.session import PROBE, LiveSession
from domains.world.observations import read_priority
from domains.world.pause_guard import Held, PauseGuard
from mind.brief import Brief
from mind.fit import expected_fit_milli
from mind.routing import route
from substrate.db.database import Database
from substrate.db.log import now
from substrate.db.texts import new_id
from substrate.encoder.embedder import Embedder
from substrate.llm.by_schema import Question
from substrate.llm.call_context import CallContext
from substrate.llm.chat import ChatServer
from substrate.llm.dialects import model_of
from substrate.llm.encoder_model import EncoderServer
from substrate.llm.failures import NoAnswer
from substrate.llm.fair_semaphore import FairSemaphore
from substrate.llm.model import Model
from substrate.llm.recorded import RecordedReplies
from substrate.llm.replies import Assessment, Parsed, Remark, Vote
from substrate.settings.folders import Folders
from substrate.settings.registry import Pair, pairs
from substrate.settings.schema import Settings
from substrate.settings.secret_files import provider_key, read_key


class Broker:
    """Each question returns the answering model's name and its answer, or raises NoAnswer."""

    def __init__(
        self,
        database: Database,
        settings: Settings,
        folders: Folders,
        payer: LedgerWriter | None = None,
    ) -> None:
        """`payer` keeps the real world's ledger, if `database` is only a scratch world's."""
        self._database = database
        listed = pairs(settings)
        self._pairs = {pair.card.name: pair for pair in listed}
        self.models = [pair.card for pair in listed]
        one_each = {pair.provider.name: pair for pair in listed}
        self._servers = {n: _server(p, folders, database) for n, p in one_each.items()}
        self._turns = {
            name: FairSemaphore(pair.provider.concurrency, favoured=self._favoured_queues)
            for name, pair in one_each.items()
        }
        self._heeds_observer = settings.observer.enforce
        self._priority: tuple[Queue, datetime] | None = None
        self.embedder = Embedder(folders.encoder)
        self._ledger_writer = LedgerWriter(database, settings.budget.caps, self.models, payer)
        self.pause_guard = PauseGuard(database, folders)
        self._caller = Caller(
            self._ledger_writer, settings.broker, listed, self._servers, self.pause_guard
        )
        self._health = ModelHealth(database, settings.broker, self.models, self._servers)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        for server in self._servers.values():
            await server.close()

    async def tend(self) -> None:
        """To be called every few seconds."""
        await self._ledger_writer.tidy()
        if self._heeds_observer:
            async with self._database.autocommit() as connection:
                self._priority = await read_priority(connection)
        with suppress(Held):
            await self.pause_guard.check(BROKER_QUEUE)
            await self._health.tend(self.probe)

    async def probe(
        self, model: ModelCard, sub_cap: SubCap | None = None, *, every_kind: bool = False
    ) -> None:
        """Through the ledger like any other call, whatever state the model is in."""
        pair = self._pairs[model.name]
        role = model.roles[0] if model.roles else "moderator"
        call_context = CallContext(f"{PROBE}/{new_id()}", role, sub_cap or SUB_CAP_OF[role])
        session = LiveSession(self._caller, self._turns, call_context, health=None, troubles={})
        for kind, probe in probes_for(model, every_kind=every_kind).items():
            try:
                await probe(model_of(session, pair, self._pairs.values()))
            except NoAnswer as failure:
                failure.call = kind
                raise

    async def key_is_unlimited(self, provider: str) -> bool | None:
        return await self._servers[provider].key_is_unlimited()

    async def moderate(
        self, call_context: CallContext, text: Untrusted
    ) -> tuple[str, ProhibitedClass | None]:
        return await self.first_answer(call_context, lambda model: model.moderate(text))

    async def check_again(
        self, call_context: CallContext, text: Untrusted, *, first: str
    ) -> tuple[str, bool]:
        """Whether a second look finds it prohibited too. Another model looks, if there is one."""
        others = (m.name for m in self.models if call_context.role in m.roles and not m.standby)
        other = next((name for name in others if name != first), None)
        name, found = await self.first_answer(
            call_context, lambda m: m.moderate(text, again=True), other
        )
        return name, found not in (None, "self_harm")

    async def screen(
        self, call_context: CallContext, text: Untrusted
    ) -> tuple[str, ProhibitedClass | None]:
        return await self.first_answer(call_context, lambda model: model.screen(text))

    async def assess(self, call_context: CallContext, text: Untrusted) -> tuple[str, Assessment]:
        return await self.first_answer(call_context, lambda model: model.assess(text))

    async def remark(self, call_context: CallContext, brief: Brief) -> tuple[str, Remark]:
        return await self.first_answer(call_context, lambda model: model.remark(brief), brief.model)

    async def vote(self, call_context: CallContext, brief: Brief) -> tuple[str, Vote]:
        return await self.first_answer(call_context, lambda model: model.vote(brief), brief.model)

    async def first_answer(
        self,
        call_context: CallContext,
        ask: Callable[[Model], Awaitable[Parsed]],
        assigned: str | None = None,
    ) -> tuple[str, Parsed]:
        recorded, troubles = await self._ledger_writer.look_up(call_context)
        replies = RecordedReplies()
        for earlier in recorded:
            replies.add(earlier.model, earlier.request, "ok", earlier.reply)
        session = LiveSession(
            self._caller, self._turns, call_context, self._health, troubles, replies
        )
        untried = [model for model in self.models if call_context.allows(model)]
        answered = {earlier.model for earlier in recorded if earlier.is_own}
        failures: list[NoAnswer] = []
        # Fit is read only once a fallback is needed.
        fit = await self._fit_milli(call_context) if assigned in troubles else {}
        while untried := route(
            untried,
            call_context.role,
            troubles,
            answered=answered,
            assigned=assigned,
            fit_milli=fit,
        ):
            model = untried.pop(0)
            try:
                pair = self._pairs[model.name]
                return model.name, await ask(model_of(session, pair, self._pairs.values()))
            except NoAnswer as failure:
                if failure.reason == "filtered":
                    failure = await self._filter_or_outage(model, call_context, failure)
                failures.append(failure)
                # No other moderator may let through what one would not even read.
                if failure.reason == "filtered" and call_context.role == "moderator":
                    raise
            if len(failures) == 1 and len(untried) > 1:
                fit = await self._fit_milli(call_context)
        # "Too long" is final, so it is the reason only when it was every model's.
        raise min(
            failures, key=lambda each: each.reason == "too_long", default=NoAnswer("no_model")
        )

    async def ask(
        self,
        call_context: CallContext,
        question: Question[Parsed],
        assigned: str | None = None,
        *,
        if_small: Question[Parsed] | None = None,
    ) -> tuple[ModelCard, Parsed]:
        name, answer = await self.first_answer(
            call_context, lambda m: m.ask(question, if_small), assigned
        )
        return self._pairs[name].card, answer

    def _favoured_queues(self) -> list[str]:
        """The observer's rare question cannot wait behind the backlog that it is about."""
        if self._priority and now() < self._priority[1]:
            return [OBSERVER_QUEUE, self._priority[0]]
        return [OBSERVER_QUEUE]

    async def _filter_or_outage(
        self, model: ModelCard, call_context: CallContext, filtered: NoAnswer
    ) -> NoAnswer:
        """Only a provider that takes harmless words has refused these for what they say."""
        try:
            await self.probe(
                model, call_context.sub_cap, every_kind=call_context.role != "moderator"
            )
        except NoAnswer as failure:
            outage = NoAnswer("denied") if failure.reason == "filtered" else failure
            await self._health.failed(call_context, model, outage)
            return outage
        return filtered

    async def _fit_milli(self, call_context: CallContext) -> dict[str, int]:
        if call_context.agent is None:
            return {}
        async with self._database.autocommit() as connection:
            return expected_fit_milli(await read_tallies(connection), call_context.agent)


def _server(pair: Pair, folders: Folders, database: Database) -> Server:
    if pair.is_encoder:
        return EncoderServer(folders.encoder)
    if pair.provider.hosts:
        return PulledServer(pair.provider, database, PauseGuard(database, folders))
    named = pair.provider.api_key_file
    key = None if named is None else read_key(folders.home, named, provider_key(pair.provider))
    return ChatServer(pair.provider, key)
