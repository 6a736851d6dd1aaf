"""One beat of the mind. Each sync runs one activity per agent and waits for them all."""

import asyncio
from collections.abc import Mapping, Sequence

from temporalio import workflow

from contract import steps
from contract.hooks import HookJob
from contract.steps import (
    Acted,
    AgentRef,
    BallotRef,
    Committee,
    Input,
    Promotions,
    Result,
    SeatRef,
    Step,
    TickRef,
    TickResult,
    Triage,
    Turn,
)
from mind.deliberation import Sync, committee_procedure, next_sync
from workflows.calling import STAGE, ask_runner, nudge, nudge_ideas, run_step

_NAMES_SHOWN = 12
# A hook's own ceiling is far lower, and is measured inside its sandbox.
_HOOK_SECONDS = 15


@workflow.defn(name="Tick")
class Tick:
    @workflow.init
    def __init__(self, ref: TickRef) -> None:
        self._tick = ref.tick
        self._pages: list[str] = []

    @workflow.run
    async def run(self, ref: TickRef) -> TickResult:
        plan = await run_step(steps.OPEN_TICK, ref, "open")
        promotions = await self._promote(await self._triage(plan.triaging))
        await self._sit(promotions, plan.rounds)
        return await self._close(promotions.committees)

    async def _triage(self, agents: Sequence[str]) -> Triage:
        refs = {agent: AgentRef(tick=self._tick, agent=agent) for agent in agents}
        allocations = await self._sync(steps.TRIAGE, refs)
        jobs = {agent: each.hook for agent, each in allocations.items() if each.hook}
        hooked = await self._hooks(jobs) if jobs else {}
        return Triage(tick=self._tick, allocations=tuple(allocations.values()), hooked=hooked)

    async def _hooks(self, jobs: Mapping[str, HookJob]) -> dict[str, str]:
        self._show(steps.HOOK.name, f"hook: waiting for the runner, for {len(jobs)} agents.")
        answers = await asyncio.gather(
            *(
                ask_runner(steps.HOOK, job, f"hook · {agent}", _HOOK_SECONDS)
                for agent, job in jobs.items()
            )
        )
        return {agent: said for agent, said in zip(jobs, answers, strict=True) if said}

    async def _promote(self, triage: Triage) -> Promotions:
        promotions = await run_step(steps.PROMOTE, triage, "promote and seat")
        self._pages = [committee.page for committee in promotions.committees]
        return promotions

    async def _sit(self, promotions: Promotions, rounds: int) -> None:
        """The Ideas only show what has become of them, so no seat need wait for that."""
        moved = [each.thought for each in promotions.committees] + [*promotions.expired]
        if promotions.committees and workflow.patched("sit-while-nudging"):
            await asyncio.gather(
                self._deliberate(promotions.committees, rounds), nudge_ideas(moved)
            )
        else:
            await nudge_ideas(moved)
            await self._deliberate(promotions.committees, rounds)

    async def _deliberate(self, committees: Sequence[Committee], rounds: int) -> None:
        """The committees keep step, and none votes while another still talks."""
        done: dict[Committee, list[tuple[Sync, list[Acted]]]] = {each: [] for each in committees}

        def next_of(committee: Committee) -> Sync | None:
            procedure = committee_procedure(
                len(committee.agents), rounds, in_turn=committee.in_turn
            )
            return next_sync(procedure, done[committee])

        while due := {each: sync for each in committees if (sync := next_of(each))}:
            talking = {each: sync for each, sync in due.items() if sync.act == "speak"}
            acts = await (self._converse(talking) if talking else self._vote(due))
            for each, sync in (talking or due).items():
                done[each].append((sync, [acts[each.agents[n]] for n in sync.seats]))

    async def _converse(self, due: Mapping[Committee, Sync]) -> dict[str, Acted]:
        turns = {
            agent: Turn(tick=self._tick, thought=each.thought, agent=agent, round=sync.round)
            for each, sync in due.items()
            for agent in (each.agents[n] for n in sync.seats)
        }
        return await self._sync(steps.REMARK, turns)

    async def _vote(self, due: Mapping[Committee, Sync]) -> dict[str, Acted]:
        seats = {
            agent: SeatRef(tick=self._tick, thought=each.thought, agent=agent)
            for each, sync in due.items()
            for agent in (each.agents[n] for n in sync.seats)
        }
        return await self._sync(steps.VOTE, seats)

    async def _close(self, committees: Sequence[Committee]) -> TickResult:
        ballots = {c.thought: BallotRef(tick=self._tick, thought=c.thought) for c in committees}
        await self._sync(steps.CLOSE_BALLOT, ballots)
        result = await run_step(steps.CLOSE_TICK, TickRef(tick=self._tick), "resolve")
        await asyncio.gather(nudge_ideas(list(ballots)), nudge(steps.MIND_ID))
        self._show("completed", "Completed.")
        return result

    async def _sync(
        self, step: Step[Input, Result], work: Mapping[str, Input]
    ) -> dict[str, Result]:
        """The barrier. Results come back in the order of `work`, however they arrived."""
        if not work:
            return {}
        awaited = dict.fromkeys(work)

        async def one(name: str) -> Result:
            result = await run_step(step, work[name], f"{step.name} · {name}")
            del awaited[name]
            if len(awaited) <= _NAMES_SHOWN:
                self._describe(f"{step.name}: waiting for {', '.join(awaited) or 'nobody'}.")
            return result

        names = ", ".join(work) if len(work) <= _NAMES_SHOWN else f"{len(work)} agents"
        self._show(step.name, f"{step.name}: waiting for {names}.")
        return dict(zip(work, await asyncio.gather(*map(one, work)), strict=True))

    def _show(self, stage: str, sentence: str) -> None:
        workflow.upsert_search_attributes([STAGE.value_set(stage)])
        self._describe(sentence)

    def _describe(self, sentence: str) -> None:
        workflow.set_current_details("\n\n".join([sentence, *self._pages]))
