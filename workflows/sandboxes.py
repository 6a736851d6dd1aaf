"""Looks after the runners' sandboxes, for the owner's commands and on a schedule."""

from typing import Final

from temporalio import workflow

from contract import workload_steps as steps
from contract.runs import SandboxOrder
from contract.steps import Chore, Nothing
from contract.workload_steps import CanaryNews
from workflows.calling import ask_runner, run_step

_RUNNER_SECONDS: Final = 600


@workflow.defn(name="Sandboxes")
class Sandboxes:
    """Passes one of the owner's `sandboxes` commands to a runner."""

    @workflow.run
    async def run(self, order: SandboxOrder) -> str:
        """What a runner said, if one did."""
        if order.act == "cleanup":
            await run_step(steps.TIDY_WORKLOADS, Nothing(), "tidy")
        return await _tend(order) or ""


@workflow.defn(name="Janitor")
class Janitor:
    """Cleans up old workloads and sandboxes, and now and then tests a runner."""

    @workflow.run
    async def run(self, chore: Chore) -> None:
        tidied = await run_step(steps.TIDY_WORKLOADS, Nothing(), chore.name)
        await _tend(SandboxOrder(act="cleanup"))
        # That no runner answers is the watchdog's to report.
        if tidied.wants_canary and (said := await _tend(SandboxOrder(act="canary"))):
            await run_step(steps.JUDGE_CANARY, CanaryNews(said=said), "judge the canary")


async def _tend(order: SandboxOrder) -> str | None:
    return await ask_runner(
        steps.TEND_SANDBOXES, order, order.act, _RUNNER_SECONDS, heartbeats=True
    )
