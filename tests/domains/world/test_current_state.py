"""The engine's state, however it was come by, is what a replay of the whole log gives."""

import json

from contract import events as e
from contract.events import IdeaRaised
from contract.steps import TickRef
from domains.research.bundle.reading import Bundle
from domains.research.bundle.writing import write_bundle
from domains.thoughts.withdrawal import take_back
from domains.world import current_state
from domains.world.current_state import CurrentState
from human42.research.replay import replay_log
from substrate.db.log import append_once, appending
from tests.support.provider import own_vote, vote
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings


async def replays(store):
    async with store.owner.snapshot() as connection:
        await write_bundle(
            connection, store.folders.archive, path := store.folders.home / "life.zip", None, None
        )
    return replay_log(Bundle(path))


async def test_a_checkpoint_spares_the_start_of_the_log_and_changes_nothing(
    store, provider, monkeypatch
):
    monkeypatch.setattr(current_state, "_CHECKPOINT_TICKS", 2)
    provider.script("vote", own_vote)
    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 3})
    ) as stepped:
        for number in range(3):
            await store.pool(f"Idea {number}")
            await stepped.run_tick()
        await store.pool("One that waits")
    checkpoint = store.folders.checkpoint
    whole = (await CurrentState(store.engine, checkpoint.with_name("none")).read()).saved()
    assert (await CurrentState(store.engine, checkpoint).read()).saved() == whole
    assert (whole.tick, list(whole.ideas)) == (3, whole.pool)

    # A mark that only the checkpoint bears shows whether it was believed.
    saved = json.loads(checkpoint.read_text())
    saved["state"]["framings"] = {"mark": "mark"}
    for changed, believed in (
        ({}, True),
        ({"hash": "another"}, False),
        ({"rules_version": 0}, False),
        ({"state": 7}, False),
    ):
        checkpoint.write_text(json.dumps(saved | changed))
        read = await CurrentState(store.engine, checkpoint).read()
        assert ("mark" in read.state.framings) == believed


async def test_an_idea_that_was_forgotten_comes_back_with_its_past(store, provider):
    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 3})
    ) as stepped:
        provider.script("vote", vote(-7))
        thought = await store.pool("Pave the river")
        await stepped.run_tick()
        await append_once(store.owner, IdeaRaised(thought=thought, origin="owner", sender="owner"))
        state = (await CurrentState(store.engine, store.folders.checkpoint).read()).state
        assert list(state.ideas[thought].abandoned_by.values()) == [-7] * 3
        provider.script("vote", vote(7))
        await stepped.run_tick()
        assert (await stepped.read(thought)).status == "graduated"
    await replays(store)


async def test_a_thought_whose_sender_is_banned_during_triage_is_not_seated(store, provider):
    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 3})
    ) as stepped:
        banned, other = [await store.pool(f"Idea {number}") for number in range(2)]
        await stepped.tick_steps.open_tick(TickRef(tick=1))
        async with appending(store.owner) as log:
            await take_back(log, banned, "owner")
        assert {seat.thought for seat in await stepped.run_tick()} == {other}
    await replays(store)


async def test_a_place_that_is_bought_after_an_overturn_is_kept(store):
    await store.found()
    thought = await store.submit("Steal a glance")
    await append_once(
        store.broker, e.ThoughtRefused(thought=thought, moderator="m", prohibited="crime")
    )
    await append_once(store.owner, e.ThoughtOverturned(thought=thought))
    async with appending(store.admin) as log:
        await log.append(e.IdeaHastened(thought=thought))
    state = (await CurrentState(store.engine, store.folders.checkpoint).read()).state
    assert state.ideas[thought].hastened == log.seq
