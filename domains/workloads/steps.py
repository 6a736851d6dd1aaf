"""The engine's steps of a workload: opening it, ending it, and tidying up after it."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta
from typing import Final

from pydantic import ValidationError
from sqlalchemy import select

from contract.events import CanaryFailed, WorkloadEnded
from contract.plans import Plan
from contract.runs import RunState, SandboxReport
from contract.steps import Nothing
from contract.workload_steps import CanaryNews, Ended, Ending, StageGraph, Tidied, WorkloadRef
from contract.workloads import OPEN_STATES
from domains.workloads.queries import any_asked_since, open_workloads
from domains.workloads.tables import stages, workloads
from domains.workloads.workspace import Workspaces
from substrate.db.database import Database
from substrate.db.job_blobs import forget_parts
from substrate.db.log import Log, append_once, now
from substrate.db.tables import job_blobs
from substrate.settings.workloads import Workloads
from substrate.temporary_folders import remove_abandoned_folders

# A world that runs no workloads has no use for their sandbox, and may have none.
_IN_USE_FOR: Final = timedelta(days=7)


@dataclass(frozen=True)
class WorkloadSteps:
    database: Database
    rules: Workloads
    workspaces: Workspaces

    async def open(self, ref: WorkloadRef) -> StageGraph:
        wanted = workloads.update().filter_by(id=ref.workload, ended_at=None, cancelling=False)
        opening = wanted.values(state="running").returning(workloads.c.plan, workloads.c.base)
        async with self.database.autocommit() as connection:
            if (row := (await connection.execute(opening)).first()) is None:
                return StageGraph()
        needs = Plan.model_validate(row.plan).needs
        return StageGraph(needs=needs if row.base else needs[:-1], parallel=self.rules.parallel)

    async def end(self, ending: Ending) -> Ended:
        """It keeps the logs and the patches, and lets go of the repository's files."""
        await self.workspaces.remove(workload := ending.workload)
        its = stages.update().filter_by(workload=workload)
        async with self.database.transaction() as connection:
            await forget_parts(connection, workload=workload)
            unfinished = its.where(stages.c.state.in_(OPEN_STATES))
            await connection.execute(
                unfinished.values(state="cancelled", version=stages.c.version + 1, moved_at=now())
            )
            cleared = its.values(job=None, briefing=None).returning(stages.c.state)
            states = list(await connection.scalars(cleared))
            log = await Log.lock(connection)
            wanted = select(workloads.c.cancelling).filter_by(id=workload, ended_at=None)
            if (cancelling := await connection.scalar(wanted)) is None:
                return Ended()
            state: RunState = "cancelled" if cancelling or ending.cancelled else "failed"
            state = "completed" if set(states) == {"completed"} else state
            ended = workloads.update().filter_by(id=workload)
            await connection.execute(ended.values(state=state, ended_at=now()))
            await log.append(WorkloadEnded(workload=workload, state=state))
        return Ended(state=state)

    async def tidy(self, nothing: Nothing) -> Tidied:
        """Removes what a crash left, or a runner sent late, of workloads that have ended."""
        await asyncio.to_thread(remove_abandoned_folders)
        known = self.workspaces.known()
        ended = select(workloads.c.id).where(workloads.c.ended_at.is_not(None))
        async with self.database.autocommit() as connection:
            await connection.execute(job_blobs.delete().where(job_blobs.c.workload.in_(ended)))
            over = known - await open_workloads(connection)
            in_use = await any_asked_since(connection, now() - _IN_USE_FOR)
        for workload in over:
            await self.workspaces.remove(workload)
        return Tidied(wants_canary=in_use)

    async def judge_canary(self, news: CanaryNews) -> Nothing:
        try:
            failed = SandboxReport.model_validate_json(news.said).trouble is not None
        except ValidationError:
            failed = True
        if failed:
            await append_once(self.database, CanaryFailed(), key=f"canary/{now():%F}")
        return Nothing()
