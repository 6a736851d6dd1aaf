"""The broker's step on one stage: a model's answer, a committee's, or the implementer's action."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any, Final, TypeVar

from sqlalchemy import select

from contract.decisions import DecisionView, NewDecision
from contract.dollars import MICROS_PER_USD, micros_of
from contract.errors import InvalidRequest, NotFound, TooLarge
from contract.evidence import NewDocument
from contract.plans import PlanStage
from contract.steps import INTAKE_QUEUE, Nothing, WaitingForModel
from contract.text import quote_for_terminal
from contract.vocabulary import Failure, ModelRole
from contract.wording import workload_wording as wording
from contract.workload_steps import StageRef
from contract.workloads import ImplementerTurn
from domains.budget.calls import purse_spent_micros
from domains.decisions import service as decisions
from domains.decisions.deliberation import stop_decision
from domains.decisions.queries import find_decision, read_decision
from domains.models.service import Broker
from domains.thoughts.tables import thoughts
from domains.workloads import implementer, questions
from domains.workloads.stage import Stage, StageFailed, fail_stage, read_stage
from domains.workloads.tables import workloads
from mind.options import sameness
from substrate.db.database import Database
from substrate.db.log import appending, now
from substrate.llm.by_schema import Question
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer
from substrate.settings.schema import Settings

Answer = TypeVar("Answer")

_PASSING: Final[frozenset[Failure]] = frozenset(
    {"unreachable", "rate_limited", "timeout", "hourly_budget", "suspended", "restored", "lost"}
)
_UNUSABLE_MAX: Final = 3
_LOOK_SECONDS: Final = 0.5


@dataclass(frozen=True)
class ModelSteps:
    database: Database
    broker: Broker
    settings: Settings

    async def consult(self, ref: StageRef) -> Nothing:
        stage = await read_stage(self.database, ref)
        if stage and stage.planned and stage.row.state == "running" and not stage.has_action_to_run:
            work = {"infer": self._infer, "decide": self._decide, "implement": self._implement}
            try:
                facts = await work[stage.kind](stage, stage.planned)
            except StageFailed as failed:
                facts = failed.facts
            except NoAnswer as failure:
                facts = self._after(stage, failure.reason)
            async with self.database.autocommit() as connection:
                spent = await purse_spent_micros(connection, ref.workload)
                its = workloads.update().filter_by(id=ref.workload)
                await connection.execute(its.values(spent_micros=spent))
                await stage.save(connection, **facts)
        return Nothing()

    async def give_up(self, ref: StageRef) -> Nothing:
        await fail_stage(self.database, ref, wording.FAULT)
        return Nothing()

    def _after(self, stage: Stage, reason: Failure) -> dict[str, Any]:
        """An outage is waited out, and the implementer is told of a reply that was no use."""
        patience = timedelta(minutes=self.settings.decisions.wait_minutes)
        if reason in _PASSING and now() < (stage.row.moved_at or now()) + patience:
            raise WaitingForModel(reason)
        unusable = sum(turn.action is None for turn in stage.turns)
        if stage.kind == "implement" and reason in wording.UNUSABLE and unusable < _UNUSABLE_MAX:
            return _with_turn(stage, implementer.unusable(wording.UNUSABLE[reason]))
        return StageFailed(wording.unanswered(reason)).facts

    async def _infer(self, stage: Stage, planned: PlanStage) -> dict[str, Any]:
        models = self.broker.models
        if stage.workload.base is None:
            question = questions.draft(models, planned.text, stage.row.briefing or "")
        else:
            question = questions.inference(models, planned.text, await self._material(stage))
        return {"state": "completed", "log": await self._ask(stage, "agent", question)}

    async def _implement(self, stage: Stage, planned: PlanStage) -> dict[str, Any]:
        reads = implementer.first_reads(planned.text, stage.row.briefing or "")
        if len(stage.turns) < len(reads):
            return _with_turn(stage, reads[len(stage.turns)])
        if (left := self.settings.workloads.implementer_steps + len(reads) - len(stage.turns)) <= 0:
            raise StageFailed(wording.NO_STEPS_LEFT)
        async with self.database.autocommit() as connection:
            outputs = await stage.outputs(connection)
        question = implementer.next_action(
            self.broker.models,
            stage.turns,
            stage.row.briefing or "",
            outputs,
            task=planned.text,
            verify=stage.plan.verify,
            network=stage.workload.network,
            steps_left=left,
        )
        return _with_turn(stage, await self._ask(stage, "implementer", question))

    async def _decide(self, stage: Stage, planned: PlanStage) -> dict[str, Any]:
        """It is asked in one step and awaited in the next, so that its id is seen meanwhile."""
        try:
            if stage.row.decision is None:
                return {"decision": await self._convene(stage, planned)}
            view = await self._decided(stage.row.decision, stage.workload.id)
        except (InvalidRequest, TooLarge, NotFound) as error:
            raise StageFailed(str(error)) from None
        why = view.recommendation.why.unquoted if view.recommendation else ""
        if view.winner is None:
            failure = view.failure or "The committee named no winner, which stops the plan."
            raise StageFailed(failure, log=why)
        log = f"{view.winner.unquoted}\n{why}".strip()
        if sameness(view.winner) not in map(sameness, planned.expect):
            answer = quote_for_terminal(view.winner)
            raise StageFailed(f"The committee answered {answer}, which stops the plan.", log=log)
        return {"state": "completed", "log": log}

    async def _convene(self, stage: Stage, planned: PlanStage) -> str:
        material = await self._material(stage)
        new = NewDecision(
            question=planned.text.unquoted,
            options=[each.unquoted for each in planned.options],
            context=[NewDocument(name=name, text=text) for name, text in material.items()],
            max_cost_usd=Decimal(self._purse_micros(stage)) / MICROS_PER_USD,
        )
        async with self.database.transaction() as connection:
            key = f"workload/{stage.workload.id}/{stage.row.number}"
            return await decisions.ask(connection, new, key=key)

    async def _decided(self, decision: str, workload: str) -> DecisionView:
        wanted = select(workloads.c.id).filter_by(id=workload, cancelling=False, ended_at=None)
        while True:
            async with self.database.snapshot() as connection:
                if (await find_decision(connection, decision)).closed_at:
                    return await read_decision(connection, decision, self.settings.observatory.url)
                is_wanted = await connection.scalar(wanted)
            if not is_wanted:
                async with appending(self.database) as log:
                    if not (await find_decision(log.connection, decision)).closed_at:
                        await stop_decision(log, decision, "cancelled")
            await asyncio.sleep(_LOOK_SECONDS)

    async def _material(self, stage: Stage) -> dict[str, str]:
        async with self.database.autocommit() as connection:
            outputs = await stage.outputs(connection)
        named = {f"output of {name}": output for name, output in outputs.items()}
        named["changes so far"] = stage.row.briefing or ""
        return {name: text for name, text in named.items() if text.strip()}

    async def _ask(self, stage: Stage, role: ModelRole, question: Question[Answer]) -> Answer:
        workload, row = stage.workload, stage.row
        async with self.database.autocommit() as connection:
            quoted = select(thoughts.c.text_id).filter_by(id=workload.thought or "")
            quotes = list(await connection.scalars(quoted))
        # It names no thought, or a bundle would share its prompts, and the repository with them.
        call_context = CallContext(
            f"workload/{workload.id}/{row.number}/{len(stage.turns)}",
            role,
            "implementer" if role == "implementer" else "decisions",
            quotes,
            private=True,
            on_queue=INTAKE_QUEUE,
            purse=workload.id,
            purse_micros=self._purse_micros(stage),
        )
        return (await self.broker.ask(call_context, question))[1]

    def _purse_micros(self, stage: Stage) -> int:
        own = stage.workload.purse_micros
        return micros_of(self.settings.workloads.purse_usd) if own is None else own


def _with_turn(stage: Stage, turn: ImplementerTurn) -> dict[str, Any]:
    return {"turns": [*(stage.row.turns or ()), turn.wire()]}
