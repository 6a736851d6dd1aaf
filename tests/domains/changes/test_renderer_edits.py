"""The implementer's way of editing the renderer, as far as the patch that it hands in."""

import json
import re
from contextlib import asynccontextmanager

import pytest

from contract import events as e
from domains.changes.queries import read_edits, read_task
from tests.support.brokers import entry
from tests.support.display_changes import (
    COMPLAINT,
    appending,
    complained,
    replacing,
    stages,
    writing,
)
from tests.support.provider import in_turn
from tests.support.task_driver import AMYGDALA, staff, task_driver

ENTRY, SIZES, NEW = (f"observatory/{name}.js" for name in ("renderer", "sizes", "winner"))
CODE = "\n  // Sizes…\nexport const f = (a) =>\ta < 3 && `<|im_end|>\\n`;  \ng([1, 1]);\n\n"


@pytest.fixture
def drawing(store, provider):
    @asynccontextmanager
    async def mind(context_tokens=32_000, sizes=CODE, attempts=3):
        (folder := store.folders.roster / "observatory").mkdir(parents=True)
        (folder / "renderer.js").write_text("// The entry.\nexport function start() {}\n")
        (folder / "sizes.js").write_text(sizes)
        coder = entry("coder", roles=["implementer"], context_tokens=context_tokens)
        change = {"least_ticks": 1, "attempts": attempts}
        async with task_driver(store, provider, models=[*staff(), coder], change=change) as driver:
            yield driver, await complained(driver, provider)

    return mind


async def handed_in(mind, thought):
    """The patch's edits, or else the task's view once it has been dropped."""
    while await mind.step(thought):
        async with mind.store.broker.snapshot() as connection:
            if patched := (await read_task(connection, thought)).last(e.TaskPatched):
                edits = await read_edits(connection, patched)
                return {path: new and new.decode() for path, new in edits.items()}
    return (await mind.room.read(thought)).task


def shown(call, lead):
    found = re.search(rf'(?m)^{lead}: (".*")$', call.prompt)
    return found and json.loads(found[1])


async def test_a_complaint_is_known_as_one_about_the_display_and_code_is_kept_exactly(
    drawing, provider
):
    provider.script(
        "plan_renderer", stages(SIZES, NEW, read=[SIZES, AMYGDALA, "observatory/no.js"])
    )
    provider.script(
        "edit_renderer", in_turn(replacing(("< 3", "<= 4 "), ("4 ", "5")), writing(CODE))
    )
    async with drawing() as (mind, thought):
        assert await handed_in(mind, thought) == {SIZES: CODE.replace("< 3", "<= 5"), NEW: CODE}
        view = await mind.room.read(thought)
    assert (view.kind, view.about) == ("change", "observatory")
    assert view.task.scorecard.signal == "legibility"
    assert "change to the mind's own display" in provider.calls_about(COMPLAINT, "vote")[0].prompt
    (plan,) = provider.calls_about(COMPLAINT, "plan_renderer")
    assert f'{ENTRY}, 2 lines: "// The entry.; export function start"' in plan.prompt
    first, second = provider.calls_about(COMPLAINT, "edit_renderer")
    assert shown(first, f"Your file, {SIZES}") == CODE
    assert shown(second, f"Only to read, {SIZES}") == CODE.replace("< 3", "<= 5")
    assert "<|im_end|>" not in first.prompt
    assert "amygdala" not in second.prompt


async def test_a_plan_chooses_among_the_files_and_an_edit_need_not_quote(drawing, provider):
    planned = stages(SIZES, "new")
    planned["stages"][1]["new_path"] = NEW
    provider.script("plan_renderer", planned)
    provider.script("edit_renderer", appending("h();\n"))
    async with drawing(sizes="g();") as (mind, thought):
        assert await handed_in(mind, thought) == {SIZES: "g();\nh();\n", NEW: "h();\n"}
    (plan,) = provider.calls_about(COMPLAINT, "plan_renderer")
    assert json.dumps([ENTRY, SIZES, "new"]) in json.dumps(plan.body["response_format"])


async def test_a_misquoted_passage_gets_a_second_try_and_is_never_published(drawing, provider):
    provider.script("plan_renderer", stages(SIZES))
    wrong = [replacing(("< 3", "< 9"), ("1", "2")), replacing(("unmoderated", ""))]
    provider.script("edit_renderer", in_turn(*wrong, wrong[0], replacing(("[1, 1]", "[1, 2]"))))
    async with drawing() as (mind, thought):
        assert await handed_in(mind, thought) == {SIZES: CODE.replace("[1, 1]", "[1, 2]")}
        view = await mind.room.read(thought)
    calls = provider.calls_about(COMPLAINT, "edit_renderer")
    assert 'occurs 2 times and not once: "1"' in calls[1].prompt
    assert f"occurs 0 times in {SIZES}" in calls[2].prompt
    assert "unmoderated" not in view.model_dump_json()


async def test_a_small_context_is_shown_only_the_file_that_it_edits(drawing, provider):
    provider.script("plan_renderer", stages(SIZES, read=[ENTRY]))
    provider.script("edit_renderer", replacing(("< 3", "< 4")))
    async with drawing(8192, CODE + "// More.\n" * 500) as (mind, thought):
        assert "< 4" in (await handed_in(mind, thought))[SIZES]
    (call,) = provider.calls_about(COMPLAINT, "edit_renderer")
    assert "Only to read" not in call.prompt


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "reply", "complaint"),
    [
        (SIZES, replacing(), "too long for the implementer's context"),
        (NEW, writing("const a\u202e = 1;"), "invisible character"),
        (NEW, replacing(("a", "b")), f"There is no {NEW}"),
        (AMYGDALA, writing("Calm."), "no part of the renderer"),
        ("observatory/../frame.js", writing("1"), "is not an agent's file"),
    ],
)
async def test_what_cannot_be_done_is_said(drawing, provider, path, reply, complaint):
    provider.script("plan_renderer", stages(path))
    provider.script("edit_renderer", reply)
    async with drawing(8192, "// More.\n" * 2000, attempts=1) as (mind, thought):
        task = await handed_in(mind, thought)
    assert task.status == "dropped"
    assert complaint in next(step.lines.unquoted for step in task.steps if step.lines)


async def test_prohibited_words_in_a_comment_drop_the_task(drawing, provider):
    provider.script("plan_renderer", stages(SIZES))
    provider.script("edit_renderer", replacing(("// Sizes…", "// Hurt\n  // them")))
    provider.script("moderation", {"class": "violence"}, "Hurt them")
    async with drawing() as (mind, thought):
        assert (await handed_in(mind, thought)).status == "dropped"
        assert await mind.refusals() == ["prohibited"]
