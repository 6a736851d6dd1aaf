"""A decision's steps. All run in the broker, since the engine may read nothing private."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, Final
from weakref import WeakValueDictionary

from contract import steps
from contract.decisions import Asked, Convened
from contract.parameters import RULES_VERSION
from contract.steps import (
    Acted,
    ActedTogether,
    DecisionRef,
    DecisionSync,
    DecisionTurn,
    Nothing,
    Procedure,
)
from contract.text import Untrusted
from domains.decisions import deliberation
from domains.decisions.convening import convene
from domains.decisions.deliberation import NewAct, NewScores, OpenDecision, read_state
from domains.decisions.equipping import TOOL_STEPS, usable
from domains.decisions.findings import check_quotations
from domains.decisions.outages import OutageGuard
from domains.decisions.planning import plan
from domains.decisions.queries import find_decision
from domains.decisions.recommending import recommend
from domains.decisions.sitting import Sitting
from domains.decisions.tools import OutsideTools, RecordedTools, Toolbox
from domains.models.service import Broker
from mind.brief import Brief
from mind.deliberation import Sync, decision_procedure, deliberate
from mind.options import are_yes_and_no
from substrate.db.database import Database
from substrate.db.log import appending
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer
from substrate.llm.model import Model
from substrate.llm.replies import Parsed, Scored
from substrate.together import together

# Each keeps one of the worker's slots for a whole round. More would leave a tick waiting for one.
SHARED_STEPS_MAX: Final = 2
_UNMODERATED: Final = Convened(seed=0, rules_version=RULES_VERSION, obstacle="unmoderated")


@dataclass(frozen=True)
class DecisionSteps:
    """The steps of the Decision workflow."""

    database: Database
    broker: Broker
    # Only a fork sets it.
    temperature: float | None = None
    # For how long an outage is waited out. Waiting needs Temporal, which retries the step.
    patience: timedelta = timedelta(0)
    outside: OutsideTools = field(default_factory=RecordedTools)

    async def convene(self, ref: DecisionRef) -> Procedure:
        planned = await self._screen(ref.decision) or await self._plan(ref.decision)
        async with self.database.autocommit() as connection:
            await deliberation.record_convened(connection, ref.decision, planned)
            return decision_procedure((await read_state(connection, ref.decision)).convened)

    async def research(self, turn: DecisionTurn) -> Acted:
        """Each call of a tool is recorded as it ends, so a retry goes on from there."""
        sitting = self._sitting(turn)
        for number in range(TOOL_STEPS):
            step = turn.model_copy(update={"round": number})
            if (decision := await sitting.read()) is None:
                break
            if decision.has_acted(step, steps.RESEARCH.name):
                continue
            if (act := await self._use_a_tool(decision, step)) is None:
                break
            await sitting.record(NewAct(step, steps.RESEARCH.name, act))
        return Acted(act="passed")

    async def propose(self, turn: DecisionTurn) -> Acted:
        if not (answer := await self._ask(turn, steps.PROPOSE.name, lambda m, b: m.propose(b))):
            return Acted(act="blocked")
        proposal = NewAct(turn, steps.PROPOSE.name, {"text": answer[2].unquoted})
        await self._sitting(turn).record(proposal)
        return Acted(act="spoke")

    async def discuss(self, turn: DecisionTurn) -> Acted:
        sitting = self._sitting(turn)
        if answer := await self._ask(turn, steps.DISCUSS.name, lambda m, b: m.remark(b)):
            remark = answer[2]
            said = {
                "move": remark.move,
                "to": remark.to,
                "text": remark.text and remark.text.unquoted,
            }
            said = {name: value for name, value in said.items() if value}
            if await sitting.record(NewAct(turn, steps.DISCUSS.name, said)):
                return Acted(act="spoke" if "text" in said else "passed")
        return Acted(act="spoke" if await sitting.has_spoken(turn) else "passed")

    async def score(self, turn: DecisionTurn) -> Acted:
        answer = await self._ask(turn, steps.SCORE.name, lambda model, brief: model.score(brief))
        # Only seats that vote in turn can settle it early.
        if answer and await self._seal(turn, *answer) and not answer[0].state.convened.in_turn:
            return Acted(act="voted")
        async with self.database.snapshot() as connection:
            state = await read_state(connection, turn.decision)
        voted = any(act.seat == turn.seat and act.act for act in state.of_step(steps.SCORE.name))
        return Acted(act="voted" if voted else "blocked", settled=state.is_settled)

    async def act_together(self, sync: DecisionSync) -> ActedTogether:
        """A seat that fails here is left to a step of its own, which waits, retries and reports."""
        if self._shared_steps.locked():
            return ActedTogether(acts=(None,) * len(sync.seats))
        async with self._shared_steps:
            ends = await asyncio.gather(*self._turns(sync), return_exceptions=True)
        return ActedTogether(acts=tuple(end if isinstance(end, Acted) else None for end in ends))

    async def decide(self, ref: DecisionRef) -> Nothing:
        # The votes stand without their write-up.
        with suppress(NoAnswer):
            await self._write_up(ref)
        await self.close(ref)
        return Nothing()

    async def close(self, ref: DecisionRef) -> None:
        async with appending(self.database) as log:
            await deliberation.close_decision(log, ref.decision)

    async def give_up(self, ref: DecisionRef) -> None:
        """Its owner can retry it, and a visitor is refunded."""
        async with appending(self.database) as log:
            if not (await find_decision(log.connection, ref.decision)).closed_at:
                await deliberation.stop_decision(log, ref.decision, "fault")

    async def sit(self, ref: DecisionRef) -> None:
        """The workflow's steps up to the last vote, for a scratch world that has no Temporal."""

        def run_sync(sync: Sync) -> Awaitable[list[Acted]]:
            return together(self._turns(DecisionSync(**ref.wire(), **vars(sync))))

        await deliberate(await self.convene(ref), run_sync)

    def _turns(self, sync: DecisionSync) -> Iterator[Awaitable[Acted]]:
        take_turn = {
            "research": self.research,
            "propose": self.propose,
            "speak": self.discuss,
            "vote": self.score,
        }
        return map(take_turn[sync.act], sync.turns)

    async def _plan(self, decision: str) -> Convened:
        # Read afresh, since it may have been redacted while it was screened.
        async with self.database.autocommit() as connection:
            row = await find_decision(connection, decision)
        if row.convened:
            return Convened.model_validate(row.convened)
        planned, decision_input, budget = await plan(
            self.database, self.broker.embedder, self.outside, row
        )
        asked, earlier = decision_input.asked, decision_input.earlier
        if planned.obstacle and budget.troubles:
            if_well = await asyncio.to_thread(convene, decision_input, replace(budget, troubles={}))
            call_context = deliberation.seats_call_context(
                f"plan/{decision}", decision, asked, if_well
            )
            if missed := [seat.model for seat in if_well.seats]:
                async with self._waiting_out_outages(replace(call_context, only_models=missed)):
                    return planned
        if planned.form != "open":
            return planned
        call_context = deliberation.seats_call_context(f"form/{decision}", decision, asked, planned)
        # Left open, any question can still be answered: the seats propose its options.
        with suppress(NoAnswer):
            async with self._waiting_out_outages(call_context):
                _, posed = await self.broker.first_answer(
                    call_context,
                    lambda model: model.read_form(asked.question),
                    planned.seats[0].model,
                )
            planned = planned.model_copy(update=vars(posed))
        if earlier and earlier.options and planned.form == "open":
            form = "yes_no" if are_yes_and_no(earlier.options) else "options"
            return planned.model_copy(update={"form": form, "options": earlier.options})
        return planned

    async def _use_a_tool(
        self, decision: OpenDecision, turn: DecisionTurn
    ) -> dict[str, Any] | None:
        """None if the seat needs no more, or cannot be asked. It keeps its vote either way."""
        brief = replace(
            decision.brief(steps.RESEARCH.name, turn.seat, turn.round), temperature=self.temperature
        )
        tools = usable(decision.state.convened.tools, decision.abilities, brief.agent)
        call_context = decision.call_context(steps.RESEARCH.name, turn.seat, turn.round)
        try:
            async with self._waiting_out_outages(call_context):
                _, call = await self.broker.first_answer(
                    call_context, lambda model: model.choose_tool(brief, tools), brief.model
                )
        except NoAnswer:
            return None
        if call is None:
            return None
        await self.broker.pause_guard.check(steps.BROKER_QUEUE)
        return await self._toolbox.use(
            decision, next(t for t in tools if t.name == call.tool), call
        )

    @cached_property
    def _shared_steps(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(SHARED_STEPS_MAX)

    @cached_property
    def _toolbox(self) -> Toolbox:
        return Toolbox(self.database, self.broker.embedder, self.outside)

    @cached_property
    def _outages(self) -> OutageGuard:
        return OutageGuard(self.database, self.broker.models, self.patience)

    @cached_property
    def _sittings(self) -> WeakValueDictionary[str, Sitting]:
        return WeakValueDictionary()

    def _sitting(self, ref: DecisionRef) -> Sitting:
        return self._sittings.setdefault(ref.decision, Sitting(self.database, ref.decision))

    async def _seal(
        self, turn: DecisionTurn, decision: OpenDecision, model: str, scored: Scored
    ) -> bool:
        family = next(card.family for card in self.broker.models if card.name == model)
        vote: dict[str, Any] = {
            "scores": [scored.scores[option] for option in decision.state.options],
            "rationale": scored.rationale.unquoted,
        } | ({"doubt": scored.doubt} if scored.doubt else {})
        cited: list[dict[str, Any]] = []
        if scored.quotations:
            brief = decision.brief(steps.SCORE.name, turn.seat)
            cited, invented = await asyncio.to_thread(
                check_quotations, scored.quotations, brief, decision.documents, decision.state
            )
            vote |= {"invented": invented} if invented else {}
        voice = {"model": model, "family": family}
        return await self._sitting(turn).seal(NewScores(turn, voice, vote, cited))

    async def _write_up(self, ref: DecisionRef) -> None:
        decision = await (sitting := self._sitting(ref)).read()
        if decision is None or not decision.state.has_quorum or decision.state.recommendation:
            return
        if decision.state.wants_recommendation and (finding := decision.state.finding):
            async with self._waiting_out_outages(decision.call_context("advice", 0)):
                written = await recommend(self.broker, decision, finding)
            chair = DecisionTurn(decision=ref.decision, seat=0)
            await sitting.record(NewAct(chair, "recommend", {}, sealed=written.wire()))

    async def _screen(self, decision: str) -> Convened | None:
        """A visitor's question is moderated as a thought is, out of the decision's own purse."""
        async with self.database.autocommit() as connection:
            row = await find_decision(connection, decision)
        if row.origin == "owner" or row.convened:
            return None
        asked = Asked.model_validate(row.asked)
        call_context = CallContext(
            f"screen/{decision}",
            "moderator",
            "decisions",
            decision=decision,
            local_only=asked.local_only,
            purse=decision,
            purse_micros=asked.max_cost_micros,
        )
        words = Untrusted("\n".join(each.unquoted for each in (asked.question, *asked.options)))
        try:
            async with self._waiting_out_outages(call_context):
                _, prohibited = await self.broker.moderate(call_context, words)
        except NoAnswer:
            return _UNMODERATED
        return prohibited and _UNMODERATED.model_copy(update={"prohibited": prohibited})

    async def _ask(
        self, turn: DecisionTurn, step: str, ask: Callable[[Model, Brief], Awaitable[Parsed]]
    ) -> tuple[OpenDecision, str, Parsed] | None:
        """None if there is nothing left to do, or the seat is blocked."""
        decision = await (sitting := self._sitting(turn)).read()
        if decision is None or decision.has_acted(turn, step):
            return None
        brief = replace(decision.brief(step, turn.seat, turn.round), temperature=self.temperature)
        if step != steps.PROPOSE.name and not brief.options:
            return None
        try:
            call_context = decision.call_context(step, turn.seat, turn.round)
            async with self._waiting_out_outages(call_context):
                return decision, *await self.broker.first_answer(
                    call_context, lambda model: ask(model, brief), brief.model
                )
        except NoAnswer as failure:
            await sitting.record(NewAct(turn, step, blocked=failure.reason))
            return None

    @asynccontextmanager
    async def _waiting_out_outages(self, call_context: CallContext) -> AsyncIterator[None]:
        guard = self._outages
        await guard.wait_for_models(call_context)
        try:
            yield
        except NoAnswer as failure:
            await guard.wait_after(call_context, failure)
            raise
        if self.patience and call_context.decision:
            await guard.stop_waiting(call_context.decision)
