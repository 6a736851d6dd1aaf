"""Gives each open decision its workflow, so that no backlog of the Mind's can hold one up."""

import asyncio
import time
from typing import Final

from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy

from contract.events import DecisionAsked, DecisionReopened
from contract.steps import ENGINE_QUEUE, DecisionRef, decision_workflow_id
from domains.decisions.queries import open_decisions
from substrate.db.database import Database
from substrate.waiting import is_set_within
from workers.temporal import RPC_TIMEOUT
from workflows.calling import DECISION_PRIORITY
from workflows.decision import Decision

# How soon a workflow that was terminated, or that Temporal lost, is started again.
_RESTART_SECONDS: Final = 2


class DecisionStarter:
    def __init__(self, client: Client, database: Database) -> None:
        self._client = client
        self._database = database
        self._news = asyncio.Event()

    def hear(self, event_type: str) -> None:
        if event_type in (DecisionAsked.event_type, DecisionReopened.event_type):
            self._news.set()

    async def start_decisions(self) -> None:
        """Starts all that are open and then, until it is time to do so again, each new one."""
        started = await self._start_all_but(set())
        until = time.monotonic() + _RESTART_SECONDS
        while (left := until - time.monotonic()) > 0 and await is_set_within(self._news, left):
            started = await self._start_all_but(started)

    async def _start_all_but(self, started: set[str]) -> set[str]:
        self._news.clear()
        async with self._database.autocommit() as connection:
            waiting = await open_decisions(connection)
        for decision in waiting:
            if decision not in started:
                await self._client.start_workflow(
                    Decision.run,
                    DecisionRef(decision=decision),
                    id=decision_workflow_id(decision),
                    id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                    task_queue=ENGINE_QUEUE,
                    priority=DECISION_PRIORITY,
                    rpc_timeout=RPC_TIMEOUT,
                )
        return set(waiting)
