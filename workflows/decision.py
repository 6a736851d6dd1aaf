"""One decision, outside the tick: the same syncs as a committee's, with seats known by number."""

import asyncio
from collections.abc import Sequence
from typing import Final

from temporalio import workflow

from contract import steps
from contract.steps import Acted, DecisionRef, DecisionSync, DecisionTurn
from mind.deliberation import deliberate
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
        procedure = await run_step(steps.CONVENE, ref, "seat")
        await deliberate(procedure, lambda sync: _sync(DecisionSync(**ref.wire(), **vars(sync))))
        await run_step(steps.DECIDE, ref, "reveal")


async def _sync(sync: DecisionSync) -> list[Acted]:
    """The seats share one activity. One that cannot finish in it then gets its own."""
    step, seats = _STEP_OF[sync.act], len(sync.seats)
    workflow.set_current_details(f"{step.name}: waiting for {seats} seats.")
    acts: Sequence[Acted | None] = [None] * seats
    if seats > 1 and workflow.patched("act-together"):
        acts = (await run_step(steps.ACT_TOGETHER, sync, f"{step.name} · {seats} seats")).acts

    async def finish(turn: DecisionTurn, acted: Acted | None) -> Acted:
        return acted or await run_step(step, turn, f"{step.name} · seat {turn.seat + 1}")

    return await asyncio.gather(*map(finish, sync.turns, acts))
