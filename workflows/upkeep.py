"""One chore, done once: a daydream, say."""

from temporalio import workflow

from contract import steps
from contract.steps import Chore, Nothing
from workflows.calling import run_step


@workflow.defn(name="Upkeep")
class Upkeep:
    @workflow.run
    async def run(self, chore: Chore) -> None:
        await run_step(steps.CHORES[chore.name], Nothing(), chore.name)


@workflow.defn(name="Housekeeping")
class Housekeeping:
    """A chore that is no part of the mind's story, and whose history is therefore not archived."""

    @workflow.run
    async def run(self, chore: Chore) -> None:
        await run_step(steps.HOUSEKEEPING[chore.name], Nothing(), chore.name)
