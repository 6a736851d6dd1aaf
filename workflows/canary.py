"""Sends a made-up patch the whole way to a runner and back, to show that the way is open."""

from temporalio import workflow

from contract import steps
from contract.steps import Nothing
from workflows.calling import ask_runner, run_step


@workflow.defn(name="Canary")
class Canary:
    """Has a runner check a made-up patch."""

    @workflow.run
    async def run(self) -> str:
        """What the runner said, if one did."""
        request = await run_step(steps.PREPARE_CANARY, Nothing(), "prepare the run")
        seconds = request.limits.seconds
        return await ask_runner(steps.CHECK, request, "check the canary", 2 * seconds) or ""
