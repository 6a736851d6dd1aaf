"""The mind's one endless workflow: gives each thought its Idea and starts each Tick."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Final

from temporalio import workflow
from temporalio.common import SearchAttributePair, TypedSearchAttributes
from temporalio.exceptions import WorkflowAlreadyStartedError

from contract import steps
from contract.steps import Chore, IdeaState, MindState, Survey, TickRef
from workflows.calling import IDEA, IDEA_PRIORITY, STAGE, TICK, TICK_PRIORITY, nudge_ideas, run_step

# Abandoned children still count toward Temporal's 2,000 pending, so a run starts only this many.
IDEAS_PER_RUN: Final = 200
EVENTS_PER_RUN: Final = 2000


@workflow.defn(name="Mind")
class Mind:
    @workflow.init
    def __init__(self, state: MindState) -> None:
        self._cursor = state.cursor
        self._running_tick = state.running_tick
        self._reconcile_at = state.reconcile_at
        self._room = IDEAS_PER_RUN
        self._nudged = False

    @workflow.signal(name=steps.LOOK_SIGNAL)
    def look(self) -> None:
        self._nudged = True

    @workflow.run
    async def run(self, state: MindState) -> None:
        while not self._run_is_full():
            if workflow.time() >= self._reconcile_at:
                await self._reconcile()
            next_tick_in_seconds = await self._follow_log()
            await self._rest(next_tick_in_seconds)
        # No signal is carried over: it only says "look", and every run begins by looking.
        workflow.continue_as_new(
            MindState(
                cursor=self._cursor,
                running_tick=self._running_tick,
                reconcile_at=self._reconcile_at,
            )
        )

    def _run_is_full(self) -> bool:
        info = workflow.info()
        long = info.get_current_history_length() > EVENTS_PER_RUN
        return not self._room or long or info.is_continue_as_new_suggested()

    async def _reconcile(self) -> None:
        """Heals whatever was terminated, or missed a signal, since the last time."""
        survey = Survey(cursor=self._cursor, limit=self._room)
        mismatches = await run_step(steps.FIND_MISMATCHES, survey, "compare Temporal with the log")
        await self._start_ideas(mismatches.missing)
        await nudge_ideas(mismatches.lingering)
        self._running_tick = None
        if self._room:
            self._reconcile_at = workflow.time() + mismatches.look_again_in_seconds

    async def _follow_log(self) -> float | None:
        self._nudged = False
        survey = Survey(cursor=self._cursor, limit=self._room)
        agenda = await run_step(steps.SURVEY, survey, "read the log")
        if agenda.tick is not None and agenda.tick != self._running_tick:
            await self._start_tick(agenda.tick)
        self._running_tick = agenda.tick
        await self._start_ideas(agenda.ideas)
        self._cursor = agenda.cursor
        for name in agenda.chores:
            upkeep = steps.upkeep_workflow_id(name)
            await _start_child("Upkeep", Chore(name=name), [], id=upkeep, priority=IDEA_PRIORITY)
        return agenda.next_tick_in_seconds

    async def _rest(self, next_tick_in_seconds: float | None) -> None:
        seconds = self._reconcile_at - workflow.time()
        if next_tick_in_seconds is not None:
            seconds = min(seconds, next_tick_in_seconds)
        if seconds <= 0 or self._nudged or self._run_is_full():
            return
        workflow.set_current_details(
            f"Waiting for tick {self._running_tick}." if self._running_tick else "Resting."
        )
        with suppress(TimeoutError):
            await workflow.wait_condition(lambda: self._nudged, timeout=seconds)

    async def _start_tick(self, tick: int) -> None:
        await _start_child(
            "Tick",
            TickRef(tick=tick),
            [SearchAttributePair(TICK, tick)],
            id=steps.tick_workflow_id(tick),
            static_summary=f"tick {tick}",
            priority=TICK_PRIORITY,
        )

    async def _start_ideas(self, ideas: Sequence[IdeaState]) -> None:
        self._room -= len(ideas)
        await asyncio.gather(*map(_start_idea, ideas))


async def _start_idea(idea: IdeaState) -> None:
    await _start_child(
        "Idea",
        idea,
        [SearchAttributePair(IDEA, idea.thought), SearchAttributePair(STAGE, str(idea.stage))],
        id=steps.idea_workflow_id(idea.thought),
        static_summary=f"idea {idea.thought}",
        priority=IDEA_PRIORITY,
    )


async def _start_child(
    name: str, given: object, attributes: list[SearchAttributePair[Any]], **options: Any
) -> None:
    with suppress(WorkflowAlreadyStartedError):
        await workflow.start_child_workflow(
            name,
            given,
            parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            search_attributes=TypedSearchAttributes(attributes),
            **options,
        )
