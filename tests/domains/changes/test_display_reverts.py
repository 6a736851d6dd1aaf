"""The implementer and a revert, before the real render gate in its real sandbox."""

import pytest

from domains.roster.renderer import publish_renderer, read_renderer_id
from substrate.renderer.files import stock_id
from tests.support.brokers import entry
from tests.support.browser import IN_A_BROWSER
from tests.support.display_changes import COMPLAINT, complained, stages, writing
from tests.support.provider import in_turn
from tests.support.task_driver import staff, task_driver

pytestmark = [*IN_A_BROWSER, pytest.mark.long, pytest.mark.timeout(1800)]

STYLE = "observatory/styles/winner.css"
HIDING, WHITE = (f'[data-role="outcome"] {{ {s} }}\n' for s in ("opacity: 0", "background: #fff"))


async def served(store):
    await publish_renderer(store.engine, store.folders.roster)
    async with store.api.snapshot() as connection:
        return await read_renderer_id(connection)


async def test_the_gates_complaint_is_answered_and_a_revert_passes_the_gate(store, provider):
    provider.script("scorecard", {"signal": "comprehension", "direction": "up", "ticks": 1})
    provider.script("plan_renderer", stages(STYLE))
    provider.script("edit_renderer", in_turn(writing(HIDING), writing(WHITE)))
    coder = entry("coder", roles=["implementer"], context_tokens=32_000)
    async with task_driver(store, provider, models=[*staff(), coder]) as mind:
        await store.sql(f"INSERT INTO answer_tallies VALUES ('{stock_id()}', 18, 1, 1)")
        thought = await complained(mind, provider)
        assert (await mind.carry_on(thought)).stage == "awaiting_approval"
        _, second = provider.calls_about(COMPLAINT, "edit_renderer")
        assert "opacity: 0" in second.prompt
        assert "outcome" in second.prompt.partition("The last attempt failed")[2].lower()

        await mind.approve(thought)
        await store.sql(f"INSERT INTO answer_tallies VALUES ('{await served(store)}', 6, 4, 10)")
        for _ in range(2):
            await mind.room.run_tick()
            revert = await mind.carry_on(thought)
        assert (revert.patch.author, revert.patch.checks["render"]) == ("revert", True)
        await mind.approve(thought)
        assert await served(store) == stock_id()
