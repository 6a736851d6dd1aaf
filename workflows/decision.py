"""One decision, outside the tick: the same syncs as a committee's, with seats known by number."""

import asyncio
from typing import Final

from temporalio import workflow

from contract import steps
from contract.steps import Acted, DecisionRef, DecisionTurn
from mind.deliberation import Sync, deliberate
from workflows.calling import run_step

_STEP_OF: Final = {
    "research": steps.RESEARCH,
    "propose": steps.PROPOSE,
    "speak": steps.DISCUSS,
    "vote": steps.SCORE,
}


@workflow.defn(name="Decision")
class Decision:
    @workflow.run
    async def run(self, ref: DecisionRef) -> None:
        async def run_sync(sync: Sync) -> list[Acted]:
            step = _STEP_OF[sync.act]
            workflow.set_current_details(f"{step.name}: waiting for {len(sync.seats)} seats.")
            turns = (
                DecisionTurn(decision=ref.decision, seat=n, round=sync.round) for n in sync.seats
            )
            return await asyncio.gather(
                *(run_step(step, turn, f"{step.name} · seat {turn.seat + 1}") for turn in turns)
            )

        await deliberate(await run_step(steps.CONVENE, ref, "seat"), run_sync)
        await run_step(steps.DECIDE, ref, "reveal")
