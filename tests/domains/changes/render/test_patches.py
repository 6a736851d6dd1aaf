"""What becomes of a patch to the observatory, given the gate's verdict."""

import json
import re

import pytest

from domains.changes.render.gate import Verdict
from domains.changes.render.grading import known_answers
from domains.operations.verify import verify
from domains.privacy.service import redact
from human42.cli.transcript import patch_entries
from tests.support.brokers import entry
from tests.support.console import Console, words
from tests.support.render_trials import AFTER, BEFORE, Trials, drawn, png, restyled, side_and_moment
from tests.support.task_driver import staff, task_driver
from tests.support.visits import visiting

WITH_A_GRADER = [*staff("reviewer"), entry("eye", roles=["grader"], capabilities=["vision"])]


def pictures_on(page):
    return re.findall(r'<img src="([^"]+\.png)"', page.text)


def grader_who_can_read(provider, *sides):
    def answer(call):
        side, moment = side_and_moment(*call.pictures)
        known = known_answers(moment)
        return known if side in sides else dict.fromkeys(known, "unclear")

    provider.script("picture", answer)


@pytest.mark.slow
async def test_pictures_are_the_owners_until_the_merge_and_go_with_a_redaction(store, provider):
    async with task_driver(store, provider) as mind, visiting(store) as visitor:
        trials = Trials(mind)
        thought, task = await restyled(mind)
        assert (task.status, task.patch.checks["render"]) == ("awaiting_approval", True)
        assert len(patch_entries(task)) > len(
            patch_entries(task.model_copy(update={"patch": None}))
        )
        async with visiting(store) as browser:
            await Console.by_link(store, browser)
            page = await browser.get("/owner/approvals")
            private = pictures_on(page)
            shown = [side_and_moment((await browser.get(each)).content)[0] for each in private]
        assert shown == [BEFORE, AFTER] * 3
        assert "Legibility 70% 85%" in words(page)
        assert "No render grader" in words(page)
        public = [each.replace("/owner/approvals", "/changes") for each in private]
        assert pictures_on(await visitor.get("/changes")) == []
        assert [(await visitor.get(each[1])).status_code for each in (public, private)] == [
            404,
            401,
        ]

        await mind.approve(thought)
        assert sorted(pictures_on(await visitor.get("/changes"))) == sorted(public)
        assert (await visitor.get(public[1])).headers["content-type"] == "image/png"

        await mind.patched("Calm the amygdala", "urgency: 3", "urgency: 1")
        assert len(trials.jobs) == 1
        later, _ = await restyled(mind, "Make them larger", ".y { color: blue; }\n")
        await mind.approve(later)
        await redact(store.owner, store.folders, thought)
        assert pictures_on(await visitor.get("/changes")) == []
        assert {(await visitor.get(each)).status_code for each in public} == {404}
    async with store.owner.snapshot() as connection:
        await verify(connection, rebuild=True)


async def test_a_patch_waits_for_a_browser_and_then_is_sent_back_with_the_reasons(store, provider):
    async with task_driver(store, provider) as mind:
        Trials(mind, browser="no-such-browser")
        thought = await mind.graduate("Make it darker")
        await mind.give(thought, "--- /dev/null\n+++ b/observatory/x.js\n@@ -0,0 +1 @@\n+//\n")
        while await mind.step(thought) != "check":
            pass
        task = (await mind.room.read(thought)).task
        assert task.stage == "checking"
        assert "apt-get install chromium" in task.message

        Trials(mind).verdict = Verdict(complaints=("The thought cannot be seen.",))
        assert (await mind.carry_on(thought)).stage == "implementing"
        async with visiting(store) as browser:
            await Console.by_link(store, browser)
            assert "/approve" not in (await browser.get("/owner/approvals")).text
    assert [each.payload["reason"] for each in await store.events("task.failed")] == ["checks"]
    assert await store.events("task.checked") == []


@pytest.mark.slow
async def test_a_runner_is_not_believed_without_a_whole_set_of_real_pictures(store, provider):
    async with task_driver(store, provider) as mind:
        trials, after = Trials(mind), drawn(AFTER, 1)
        thought = await mind.graduate("Make it darker")
        await mind.give(thought, "--- /dev/null\n+++ b/observatory/x.js\n@@ -0,0 +1 @@\n+//\n")
        for pictures in ({}, after.pictures | {"speaking": png("red", kind="GIF")}):
            trials.verdict = Verdict(after=after.model_copy(update={"pictures": pictures}))
            while await mind.step(thought) != "check":
                pass
            assert "cannot be believed" in (await mind.room.read(thought)).task.message
        assert await mind.refusals() == ["false_report"]


@pytest.mark.parametrize(
    ("readable", "stage", "right_milli"),
    [(AFTER, "awaiting_approval", (0, 1000)), (BEFORE, "implementing", (1000, 0))],
)
async def test_the_grader_is_not_told_which_is_which_and_can_send_a_patch_back(
    store, provider, readable, stage, right_milli
):
    grader_who_can_read(provider, readable)
    async with task_driver(store, provider, models=WITH_A_GRADER) as mind:
        Trials(mind)
        _, task = await restyled(mind)
    (graded,) = [each.decoded() for each in await store.events("render.graded")]
    assert (graded.right_milli("before"), graded.right_milli("after")) == right_milli
    assert (task.stage, graded.model) == (stage, "scripted/eye")
    assert (readable == BEFORE) == ("Which side won?" in json.dumps(task.wire()))
    asked = {
        side_and_moment(*call.pictures): call.prompt
        for call in provider.calls
        if call.purpose == "picture"
    }
    assert len(asked) == 6
    assert all(prompt == asked[BEFORE, moment] for (_, moment), prompt in asked.items())
