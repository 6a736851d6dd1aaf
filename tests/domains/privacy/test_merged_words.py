"""An overturn holds after graduation, and a redaction reaches what was merged."""

import pytest

from domains.operations.verify import verify
from domains.privacy.service import redact
from domains.thoughts.service import overturn
from substrate.db.log import appending
from substrate.git.commands import git
from tests.support.console import Console, words
from tests.support.packs import pack_every_call
from tests.support.snapshots import restored, tables_that_say
from tests.support.task_driver import AMYGDALA, NEWCOMER, plan, task_driver

NAME = "Zebedee"


async def overturned(store, thought):
    async with appending(store.owner) as log:
        await overturn(log, thought)


def git_has_the_name(roster):
    return NAME.encode() in git(roster, "cat-file", "--batch", "--batch-all-objects")


async def contributed(mind, client, name):
    source = (await mind.files())[AMYGDALA].replace("amygdala", name)
    source = source.replace("You react", f"{NAME} of the old mill taught you well. You react")
    form = {"file": source, "name": "A reader", "sign_off": "yes"}
    thought = (await client.post("/contribute", data=form)).headers["location"][3:]
    await mind.room.pool(thought)
    await mind.room.run_tick()
    await mind.carry_on(thought)
    return thought


@pytest.mark.parametrize("reasons_are_refused", [False, True])
async def test_words_that_were_allowed_are_not_refused_again_and_a_later_refusal_can_be_lifted(
    store, provider, reasons_are_refused
):
    def moderator(call):
        refuses = reasons_are_refused or "Steal a glance" in call.prompt
        return {"class": "crime" if refuses else "none"}

    provider.script("moderation", moderator)
    async with task_driver(store, provider) as mind:
        thought = await store.submit("Steal a glance")
        assert (await mind.room.moderate(thought)).stage == "refused"
        await overturned(store, thought)
        await mind.room.pool(thought)
        await mind.room.run_tick()
        if reasons_are_refused:
            assert (await mind.carry_on(thought)).status == "dropped"
            await overturned(store, thought)
        assert (await mind.carry_on(thought)).status == "queued"
        again = await store.submit("steal a  glance")
        assert (await mind.room.moderate(again)).stage != "refused"
    async with store.owner.snapshot() as connection:
        assert (await verify(connection, rebuild=True)).rebuilt


async def test_an_overturn_lets_through_the_patch_that_was_refused_and_no_other(store, provider):
    def writes(persona):
        provider.script("add_agent", NEWCOMER | {"persona": f"{persona} You weigh everything."})

    provider.script(
        "moderation", lambda c: {"class": "crime" if "You steal" in c.prompt else "none"}
    )
    provider.script("plan", plan(("add_agent", "heir")))
    async with task_driver(store, provider, "implementer") as mind:
        thought = await mind.graduate("Add an heir")
        for persona in ("You steal glances.", "You steal wallets."):
            writes(persona)
            assert (await mind.carry_on(thought)).status == "dropped"
            await overturned(store, thought)
        assert "You steal wallets." in (await mind.carry_on(thought)).patch.diff.unquoted


async def test_the_console_redacts_a_patch_as_the_command_does(store, provider, visit):
    async with task_driver(store, provider) as mind:
        thought, _ = await mind.patched("Tell", "You react", f"{NAME} lives here. You react")
    console, page = await Console.by_link(store, visit()), f"/redact/{thought}"
    assert "Its patches, and their commits" in await console.read(page)
    assert git_has_the_name(store.folders.roster)
    assert "The words are gone" in words(await console.press(page, on=page, sure="yes"))
    assert not git_has_the_name(store.folders.roster)


@pytest.mark.parametrize("packed", [False, pytest.param(True, marks=pytest.mark.slow)])
async def test_a_merged_contribution_leaves_every_page_and_then_gits_history(
    store, provider, visit, tmp_path, packed
):
    roster, client = store.folders.roster, visit()
    async with task_driver(store, provider) as mind:
        thought = await contributed(mind, visit(), "lookout")
        await mind.approve(thought)
        await store.found(mind.settings, kinds=())
        await mind.room.decide("Which?", options=["Tea", "Coffee"], agents=["lookout"])
        assert NAME in (await client.get("/agents/lookout")).text
        if packed:
            await pack_every_call(store)
        await mind.snapshot_writer.ship(also_to=tmp_path / "older")

        console, page = await Console.by_link(store, visit()), f"/redact/{thought}"
        assert "The agent lookout is retired" in await console.read(page)
        assert "--purge-history" in words(await console.press(page, on=page, sure="yes"))
        for path in ("/agents/lookout", "/agents", "/v1/agents", "/colophon", "/changes"):
            shown = await client.get(path)
            assert (shown.status_code, NAME in shown.text) == (200, False), path
        await mind.graduate("Plant a park", "proposal")
        assert "lookout" not in (await client.get("/v1/agents")).text
        assert await tables_that_say(store.admin_url, NAME) == set()

        assert git_has_the_name(roster)
        await redact(store.owner, store.folders, thought, purge_history=True)
        assert not git_has_the_name(roster)
        later, _ = await mind.patched("Calmer", "urgency: 3", "urgency: 1")
        assert (await mind.approve(later)).status == "merged"
    async with store.owner.snapshot() as connection:
        assert (await verify(connection, rebuild=True)).rebuilt
    _, url, folders = await restored(store, tmp_path / "older", newer=[store.folders.snapshots])
    assert (await tables_that_say(url, NAME), git_has_the_name(folders.roster)) == (set(), False)


async def test_two_newcomers_merged_in_one_tick_cannot_pass_the_rosters_limit(
    store, provider, visit
):
    async with task_driver(store, provider, roster={"least": 3, "most": 19}) as mind:
        thoughts = [await contributed(mind, visit(), name) for name in ("lookout", "sentry")]
        assert (await mind.approve(thoughts[0])).status == "merged"
        assert (await mind.carry_on(thoughts[1])).status == "dropped"
        assert "agents/region/sentry.md" not in await mind.files()
