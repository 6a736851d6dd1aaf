"""One workload: each stage starts when those that it needs have completed."""

import asyncio
from collections.abc import Sequence
from typing import Final

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError

from contract import workload_steps as steps
from contract.workload_steps import Ending, StageNews, StageRef, WorkloadRef
from workflows.calling import ask_runner, run_step

# For a runner to fetch a job's files and make its sandbox. It stops the job itself, on time.
_SETTING_UP_SECONDS: Final = 900


@workflow.defn(name="Workload")
class Workload:
    def __init__(self) -> None:
        self._stages: list[asyncio.Task[bool]] = []
        self._stopped = self._cancelled = False

    @workflow.run
    async def run(self, ref: WorkloadRef) -> None:
        try:
            graph = await run_step(steps.OPEN_WORKLOAD, ref, "open")
            slots = asyncio.Semaphore(graph.parallel)
            for number, needs in enumerate(graph.needs):
                stage = StageRef(workload=ref.workload, stage=number)
                self._stages.append(asyncio.create_task(self._after(needs, slots, stage)))
            await self._all_ended()
        except (asyncio.CancelledError, ActivityError):
            self._cancelled = True
            for running in self._stages:
                running.cancel()
            await self._all_ended()
        ending = Ending(workload=ref.workload, cancelled=self._cancelled)
        ended = await run_step(steps.END_WORKLOAD, ending, "end")
        # So that Temporal, and `human42 runs`, show it as it ended.
        if ended.state == "failed":
            raise ApplicationError(
                "A stage or a verification failed.", type=steps.PLAN_FAILED, non_retryable=True
            )
        if ended.state == "cancelled" and self._cancelled:
            raise asyncio.CancelledError

    async def _all_ended(self) -> None:
        if self._stages:
            await workflow.wait(self._stages)

    async def _after(self, needs: Sequence[int], slots: asyncio.Semaphore, stage: StageRef) -> bool:
        """Whether it completed."""
        for need in needs:
            if not await asyncio.shield(self._stages[need]):
                return False
        async with slots:
            return not self._stopped and await self._carry_out(stage)

    async def _carry_out(self, stage: StageRef) -> bool:
        name, news = f"stage {stage.stage + 1}", StageNews(**vars(stage))
        while not self._cancelled:
            move = await run_step(steps.ADVANCE_STAGE, news, name)
            if move.state != "running":
                self._stopped |= move.stops_plan
                return move.state == "completed"
            if job := move.job:
                seconds = job.limits.seconds + _SETTING_UP_SECONDS
                said = await ask_runner(
                    steps.RUN_JOB, job, name, seconds, heartbeats=True, patient=True
                )
                news = StageNews(**vars(stage), job=job.name, said=said)
            elif self._stopped:
                break
            else:
                await run_step(steps.CONSULT, stage, name)
                news = StageNews(**vars(stage))
        return False
