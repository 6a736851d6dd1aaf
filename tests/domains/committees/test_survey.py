"""What the Mind finds when it compares Temporal with the log."""

import asyncio

from temporalio.common import SearchAttributePair, TypedSearchAttributes

from contract import steps
from contract.steps import Survey
from domains.committees.survey import MindSurvey
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings
from workflows.calling import STAGE


async def test_an_idea_that_missed_its_graduation_is_told_to_look(store, provider, temporal):
    settings = scripted_settings(provider.url, committee={"seats": 3})
    async with stepped_world(store, settings) as stepped:
        behind, level = [await store.pool(text) for text in ("Plant a park", "Dig a pond")]
        await stepped.run_tick()
        resting = await store.pool("Light the lane")
    shown = {behind: "pooled", level: "screening", resting: "deliberating"}
    runs = [
        await temporal.start_workflow(
            "Idea",
            id=steps.idea_workflow_id(thought),
            task_queue="unattended",
            search_attributes=TypedSearchAttributes([SearchAttributePair(STAGE, stage)]),
        )
        for thought, stage in shown.items()
    ]
    survey = MindSurvey(store.engine, settings, None, temporal)
    try:
        # Temporal lists a workflow a moment after it has started.
        while (found := await survey.find_mismatches(Survey(cursor=10**6, limit=10**4))).missing:
            await asyncio.sleep(0.05)
    finally:
        for run in runs:
            await run.terminate()
    assert shown.keys() & found.lingering == {behind}
