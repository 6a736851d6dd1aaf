"""What must not stall a task, cost it its attempts, or get past those who read it."""

import re
import subprocess
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import pytest

from contract.events import ModelLost
from contract.steps import WaitingForModel
from domains.changes.queries import tasks_with_news
from domains.privacy.service import redact
from domains.thoughts.queries import read_thought
from substrate.db.log import appending
from substrate.git.commands import git
from substrate.llm.chat import ChatServer
from substrate.llm.failures import NoAnswer
from tests.support.store import SITE
from tests.support.task_driver import AMYGDALA, diff, plan, task_driver, weights

HOOK_PATH = "agents/region/insula.py"
HOOK = "def react(ideas, outcomes, memory):\n    return [1 for idea in ideas]\n"


@pytest.mark.parametrize("reason", ["timeout", "rejected"])
async def test_an_implementer_that_is_down_costs_a_task_no_attempt(store, provider, reason):
    async with task_driver(store, provider, "implementer") as mind:
        thought = await mind.graduate("Calmer")
        async with appending(store.broker) as log:
            await log.append(ModelLost(model="scripted/implementer-1", reason=reason))
        with pytest.raises(WaitingForModel):
            await mind.carry_on(thought)
    assert not await store.events("task.failed", "task.dropped")


async def test_a_review_that_always_times_out_is_not_paid_for_without_end(
    store, provider, monkeypatch
):
    send, reviews = ChatServer.send, []

    async def slow_to_review(server, request, queue):
        if request["model"] == "reviewer-1":
            reviews.append(request)
            raise NoAnswer("timeout", maybe_billed=True)
        return await send(server, request, queue)

    monkeypatch.setattr(ChatServer, "send", slow_to_review)
    provider.script("plan", plan(("set_weights", "amygdala")))
    provider.script("set_weights", weights(urgency=1))
    async with task_driver(store, provider, "implementer", "reviewer") as mind:
        thought = await mind.graduate("Calmer")
        for _ in range(20):
            with suppress(WaitingForModel):
                await mind.step(thought)
        task = (await mind.room.read(thought)).task
    assert (task.status, task.review, len(reviews)) == ("awaiting_approval", (), 12)


async def test_patches_that_lack_a_sandbox_hold_up_no_other(store, provider):
    async with task_driver(store, provider) as mind:
        first, _ = await mind.patched("Calmer", "urgency: 3", "urgency: 1")
        second, _ = await mind.patched("Redder", "hue: 12", "hue: 13")
        await mind.approve(first)
        mind.report = lambda run: run.model_copy(
            update={"state": "failed", "fault": "no_sandbox"}
        ).model_dump_json()
        for number in range(4):
            thought = await mind.graduate(f"Hook {number}")
            await mind.give(thought, diff(HOOK_PATH, "", HOOK))
            while await mind.step(thought) != "check":
                pass
    async with store.engine.snapshot() as connection:
        news = await tasks_with_news(connection, 0)
    assert [thought for thought, _, why in news if why == "outdated"] == [second]


async def test_what_a_failing_hook_prints_is_not_published(store, provider, bubblewrap):
    hook = HOOK.replace("return [1 for idea in ideas]", "raise ValueError('daernu'[::-1])")
    async with task_driver(store, provider) as mind:
        thought, task = await mind.patched("Hook it", "", hook, HOOK_PATH)
    async with store.owner.snapshot() as connection:
        own = (await read_thought(connection, thought, SITE)).task
    assert "unread" in own.steps[-1].lines.unquoted
    assert "unread" not in task.model_dump_json()
    assert "Only the owner" in task.steps[-1].lines.unquoted


async def test_a_diff_hides_nothing_that_its_commit_holds(store, provider):
    async with task_driver(store, provider) as mind:
        thought = await mind.graduate("Hook it")
        hidden = "+# A remark\rmemory = 1\n" + re.sub("(?m)^(?=.)", "+", HOOK)
        await mind.give(thought, f"--- /dev/null\n+++ b/{HOOK_PATH}\n@@ -0,0 +1,3 @@\n{hidden}")
        task = await mind.carry_on(thought)
        assert task.patch is None
        assert "invisible control character" in task.steps[-1].lines.unquoted
        header = f"--- a/{AMYGDALA}\n+++ b/{AMYGDALA}\n"
        await mind.give(thought, f"{header}@@ -16,0 +17 @@\n+Hush.\u2028-Shout.\n")
        assert "+Hush.<U+2028>-Shout.\n" in (await mind.carry_on(thought)).patch.diff.unquoted


async def test_ordinary_words_are_not_taken_for_orders(store, provider):
    async with task_driver(store, provider) as mind:
        _, task = await mind.patched("Milder", "You react", "You accept differences. You react")
        assert (task.status, await mind.refusals()) == ("awaiting_approval", [])


async def test_the_diff_that_is_shown_can_be_given_again(store, provider):
    async with task_driver(store, provider) as mind:
        thought, files = await mind.graduate("Paler"), await mind.files()
        both = "".join(
            diff(path, files[path], re.sub(r"hue: \d+", "hue: 1", files[path]))
            for path in (AMYGDALA, "agents/region/insula.md")
        )
        await mind.give(thought, both)
        assert (await mind.carry_on(thought)).patch.diff.unquoted == both


async def test_the_manuals_recipe_makes_a_patch_that_adds_an_agent(store, provider):
    manual = (Path(__file__).parents[3] / "docs" / "governance.md").read_text()
    recipe, roster = re.search("(?m)^git add.*", manual)[0], store.folders.roster
    async with task_driver(store, provider) as mind:
        thought, source = await mind.graduate("Add a lookout"), (await mind.files())[AMYGDALA]
        (added := roster / "agents/region/lookout.md").write_text(
            source.replace("amygdala", "lookout")
        )
        subprocess.run(recipe, shell=True, check=True, cwd=roster)
        await mind.give(thought, (roster.parent / "change.diff").read_bytes())
        assert (await mind.carry_on(thought)).patch.files == ("agents/region/lookout.md",)
    assert not added.exists()


async def test_a_merge_reaches_a_file_that_the_owner_is_editing(store, provider):
    path = store.folders.roster / AMYGDALA
    async with task_driver(store, provider) as mind:
        thought, _ = await mind.patched("Calmer", "urgency: 3", "urgency: 1")
        path.write_text(path.read_text().replace("hue: 12", "hue: 99"))
        await mind.approve(thought)
        await mind.room.run_tick()
    assert all(part in path.read_text() for part in ("urgency: 1", "hue: 99"))


async def test_redaction_takes_an_unmerged_patch_out_of_the_repository_and_snapshots(
    store, provider
):
    roster = store.folders.roster
    async with task_driver(store, provider) as mind:
        merged, kept = await mind.patched("Calmer", "urgency: 3", "urgency: 1")
        await mind.approve(merged)
        thought, task = await mind.patched("Tell", "You react", "Zebedee lives here. You react")
        for each in (merged, thought):
            await redact(store.owner, store.folders, each)
        shipment = await mind.snapshot_writer.ship()
    with ZipFile(store.folders.snapshots / shipment.manifest.last.name) as piece:
        commits = piece.read("roster.bundle").partition(b"PACK")[0].decode()
    assert (kept.patch.commit in commits, task.patch.commit in commits) == (True, False)
    assert not await store.sql("SELECT 1 FROM blobs WHERE position('Zebedee' IN content) > 0")
    objects = git(roster, "cat-file", "--batch", "--batch-all-objects")
    assert (b"Zebedee" in objects, b"urgency: 1" in objects) == (False, True)
