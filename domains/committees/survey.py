"""Tells the Mind and its Ideas what the log says there is to do."""

import json
from dataclasses import dataclass

from temporalio.api.workflow.v1 import WorkflowExecutionInfo
from temporalio.api.workflowservice.v1 import ListWorkflowExecutionsRequest
from temporalio.client import Client

from contract import steps
from contract.steps import Agenda, Mismatches, Survey
from contract.vocabulary import OPEN_STAGES
from domains.budget.queries import read_budget_snapshot, unrecorded_steps
from domains.changes.grading import judged_thoughts
from domains.committees.pool import read_idle_state
from domains.committees.tick_steps import TickSteps
from domains.roster.loading import roster_is_stale
from domains.thoughts.daydreams import daydream_wait
from domains.thoughts.ideas import open_ideas
from domains.world.queries import latest_tick
from mind.pace import seconds_until_tick
from substrate.db.database import Database
from substrate.db.log import now
from substrate.settings.schema import Settings

_RUNNING_IDEAS = "WorkflowType = 'Idea' AND ExecutionStatus = 'Running'"


@dataclass(frozen=True)
class MindSurvey:
    """What the Mind workflow reads, in order to decide what to start next."""

    database: Database
    settings: Settings
    tick_steps: TickSteps
    client: Client

    @property
    def site(self) -> str:
        return self.settings.observatory.url

    async def survey(self, survey: Survey) -> Agenda:
        async with self.database.snapshot() as connection:
            fresh = await open_ideas(connection, self.site, after=survey.cursor, limit=survey.limit)
            found = Agenda(
                cursor=fresh[-1][0] if fresh else survey.cursor,
                ideas=tuple(idea for _, idea in fresh),
                tick=None,
                next_tick_in_seconds=None,
            )
            last = await latest_tick(connection)
            if last and last.verdicts is None:
                return found.model_copy(update={"tick": last.opened.tick})
            budget = await read_budget_snapshot(connection)
            behind = await unrecorded_steps(connection, budget) or await roster_is_stale(connection)
            behind = behind or bool(await judged_thoughts(connection))
            idle = await read_idle_state(connection, last, budget)
            wait = seconds_until_tick(idle, now(), self.settings.tick.min_seconds)
            daydream = await daydream_wait(connection, budget, self.settings.daydream)
        if behind:
            await self.tick_steps.catch_up()
        if wait == 0:
            return found.model_copy(update={"tick": (last.opened.tick if last else 0) + 1})
        if daydream == 0:
            found = found.model_copy(update={"chores": (steps.DAYDREAM.name,)})
        return found.model_copy(update={"next_tick_in_seconds": wait or daydream or None})

    async def find_mismatches(self, survey: Survey) -> Mismatches:
        # Temporal is read first: an Idea that runs there was already in the log by then.
        running = await _running_ideas(self.client)
        async with self.database.snapshot() as connection:
            ideas = await open_ideas(connection, self.site)
        expected = {steps.idea_workflow_id(idea.thought): (seq, idea) for seq, idea in ideas}
        missing = [
            idea
            for name, (seq, idea) in expected.items()
            if seq <= survey.cursor and name not in running
        ]
        prefix = steps.idea_workflow_id("")
        lingering = sorted(each.removeprefix(prefix) for each in running.keys() - expected.keys())
        # One that was started just as it graduated, or whose signal was lost, waits for ever.
        lingering += [
            idea.thought
            for name, (_, idea) in expected.items()
            if idea.stage == "graduated"
            and name in running
            and _stage_shown_by(running[name]) in OPEN_STAGES
        ]
        return Mismatches(
            missing=tuple(missing[: survey.limit]),
            lingering=tuple(lingering[: survey.limit]),
            look_again_in_seconds=self.settings.tick.reconcile_seconds,
        )


def _stage_shown_by(run: WorkflowExecutionInfo) -> str:
    shown = run.search_attributes.indexed_fields.get(steps.STAGE_ATTRIBUTE)
    return str(json.loads(shown.data)) if shown else ""


async def _running_ideas(client: Client) -> dict[str, WorkflowExecutionInfo]:
    """The SDK's own listing would decode the attributes of a whole pool, to no use."""
    request = ListWorkflowExecutionsRequest(namespace=client.namespace, query=_RUNNING_IDEAS)
    running: dict[str, WorkflowExecutionInfo] = {}
    while True:
        page = await client.workflow_service.list_workflow_executions(request, retry=True)
        running |= {each.execution.workflow_id: each for each in page.executions}
        if not page.next_page_token:
            return running
        request.next_page_token = page.next_page_token
