"""Standing, memory, raising an idea again, daydreams and the roster's life, on the real store."""

import pytest

from contract import agent_file
from contract.events import RosterAttested
from domains.operations.verify import verify
from domains.roster import agent_files, loading
from domains.thoughts.daydreaming import Daydreamer
from substrate.db.log import appending
from substrate.git.trees import commit_edits
from substrate.settings.schema import Daydream
from tests.support.provider import usual_reply, vote
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings
from tests.support.visits import send, visiting


async def standings(store):
    return dict(await store.sql("SELECT name, standing FROM agents"))


async def rebuilds(store):
    async with store.owner.snapshot() as connection:
        return (await verify(connection, rebuild=True)).rebuilt


async def test_an_abandoned_idea_rests_is_raised_again_and_pays_its_early_backer(store, provider):
    settings = scripted_settings(provider.url, committee={"seats": 3, "raise_after_ticks": 2})
    stances = iter([5, -10, -10])
    provider.script("vote", lambda call: {"rationale": "So.", "stance": next(stances, 8)})
    async with stepped_world(store, settings) as stepped, visiting(store) as client:
        thought = await store.pool("Pave the river")
        backer, *opponents = (seat.agent for seat in await stepped.run_tick())
        early = (await send(client, "pave the river")).json()
        assert (early["id"], early["status"], early["joined"]) == (thought, "abandoned", True)
        assert "From tick 3 on" in (await client.get(f"/t/{thought}")).text
        for _ in range(2):
            await stepped.run_tick()
        assert (await send(client, "Pave the river")).json()["status"] == "pooled"
        await stepped.run_tick()
        view = await stepped.read(thought)
    assert [each.verdict.outcome for each in view.committees] == ["abandoned", "graduated"]
    moved = {name: n - 1000 for name, n in (await standings(store)).items() if n != 1000}
    assert moved == {backer: 40} | dict.fromkeys(opponents, -20)
    assert await rebuilds(store)


async def test_forecasts_move_standing_and_one_that_stays_low_is_archived(store, provider):
    settings = scripted_settings(
        provider.url,
        committee={"seats": 3},
        roster={"least": 3, "low_standing": 1000, "low_ticks": 2},
    )
    forecasts = iter([-10])
    provider.script("vote", lambda call: vote(6) | {"forecast": next(forecasts, 6)})
    async with stepped_world(store, settings) as stepped:
        await store.pool("Plant a park")
        loser, *_ = await stepped.run_tick()
        assert (await standings(store))[loser.agent] == 996
        assert sum((await standings(store)).values()) == 18_000
        for _ in range(2):
            await stepped.run_tick()
        (archived,) = await store.events("agent.archived")
        assert archived.payload == {"agent": loser.agent, "reason": "low_standing"}
        async with appending(store.owner) as log:
            commit = await loading.read_attested_commit(log.connection)
            await log.append(RosterAttested(commit=commit, revive=(loser.agent,)))
        await stepped.run_tick()
    assert (await standings(store))[loser.agent] == 1000
    assert await rebuilds(store)


async def test_only_an_attested_commit_is_loaded_and_only_between_ticks(store, provider):
    async with stepped_world(store, scripted_settings(provider.url)) as stepped:
        async with store.owner.transaction() as connection:
            parent = await loading.read_attested_commit(connection)
        commit = commit_edits(
            store.folders.roster, parent, {"agents/region/insula.md": None}, "Retire"
        )
        await stepped.run_tick()
        seats = await stepped.convene()
        async with appending(store.owner) as log:
            await log.append(RosterAttested(commit=commit))
        assert await store.events("agent.archived") == []
        await stepped.close(seats)
    assert [e.payload["agent"] for e in await store.events("agent.archived")] == ["insula"]
    assert not (store.folders.roster / "agents/region/insula.md").exists()


async def test_a_new_contract_version_validates_everyone_again(store, monkeypatch):
    await store.found()
    monkeypatch.setattr(loading, "CONTRACT_VERSION", 2)
    monkeypatch.setattr(agent_file, "FEATURES", [f for f in agent_file.FEATURES if f != "beauty"])
    # A new version comes with a new process, which remembers no file as valid.
    monkeypatch.setattr(agent_files, "_parsed", agent_file.parse_agent_file)
    left_out = {file.path.stem for file in await store.found(kinds=())}
    assert "visual-cortex" in left_out
    assert {event.payload["agent"] for event in await store.events("agent.quarantined")} == left_out


@pytest.mark.usefixtures("encoder")
async def test_related_verdicts_are_recalled_and_hidden_words_never_are(store, provider):
    provider.script("moderation", {"class": "crime"}, "Steal the trees from every park")
    async with (
        stepped_world(store, scripted_settings(provider.url)) as stepped,
        visiting(store) as client,
    ):
        parks = await stepped.take_in("Plant more trees in every park")
        await stepped.take_in("Lower the tax on bread")
        refused = await stepped.take_in("Steal the trees from every park")
        withdrawn = (await send(client, "Plant oak trees in the parks")).json()["id"]
        await stepped.pool(withdrawn)
        await client.delete(f"/v1/thoughts/{withdrawn}")
        await stepped.decide("Should we plant trees in the park?", seats=3)
        await stepped.run_tick()
        provider.calls.clear()
        opposite = await stepped.take_in("Plant fewer trees in parks")
        await stepped.run_tick()

        async def ids(path, **query):
            return [
                each["id"] for each in (await client.get(path, params=query)).json()["thoughts"]
            ]

        assert (await stepped.read(opposite)).committees[0].recalled == (parks,)
        assert await ids(f"/v1/thoughts/{parks}/related") == [opposite]
        assert await ids(f"/v1/thoughts/{opposite}/related") == [parks]
        assert (
            await ids(f"/v1/thoughts/{withdrawn}/related")
            == await ids(f"/v1/thoughts/{refused}/related")
            == []
        )
        assert set(await ids("/v1/recall", q="urban forest")) == {parks, opposite}
        assert set(await ids("/v1/thoughts", q="urban forest")) == {parks, opposite}
        assert parks in (await client.get("/journal", params={"q": "urban forest"})).text
    assert '"Plant more trees in every park": graduated, 9 for' in provider.calls[-1].prompt


async def test_newer_thoughts_that_still_wait_do_not_crowd_a_verdict_out_of_recall(store, provider):
    async with (
        stepped_world(store, scripted_settings(provider.url)) as stepped,
        visiting(store) as client,
    ):
        decided = await store.pool("Paint the bridge")
        await stepped.run_tick()
        for colour in ("red", "green"):
            await store.pool(f"Paint the bridge {colour}")
        recalled = await client.get("/v1/recall", params={"q": "bridge", "limit": 1})
    assert [each["id"] for each in recalled.json()["thoughts"]] == [decided]


@pytest.mark.usefixtures("encoder")
async def test_a_mind_left_alone_daydreams_ever_less_often_and_never_the_same(
    store, provider, clock
):
    dreams = iter(["Teach every child to swim", "Teach all children to swim", "Paint the bridges"])
    provider.script("daydream", lambda call: {"text": next(dreams, "Paint the bridges")})
    provider.script("vote", usual_reply)
    async with stepped_world(store, scripted_settings(provider.url), ("default-mode",)) as stepped:
        await stepped.decide("Should we sell the marzipan?", seats=3)
        dreaming, minutes = Daydreamer(store.broker, stepped.broker, Daydream()), []
        for minute in range(5, 80, 5):
            clock.advance(minutes=5)
            await dreaming.daydream()
            if len(ended := await store.events("daydream.ended")) > len(minutes):
                minutes.append(minute)
                if thought := ended[-1].payload.get("thought"):
                    await stepped.pool(thought)
                    await stepped.run_tick()
        dreamt = [await stepped.read(each.payload["thought"]) for each in ended[:2]]
    assert minutes == [10, 30, 70]
    assert [each.text.unquoted for each in dreamt] == [
        "Teach every child to swim",
        "Paint the bridges",
    ]
    assert ({each.status for each in dreamt}, len({each.dreamer for each in dreamt})) == (
        {"graduated"},
        2,
    )
    assert "thought" not in ended[2].payload
    last = [call.prompt for call in provider.calls if call.purpose == "daydream"][-1]
    assert ('"Paint the bridges": graduated' in last, "reach a quorum: 1000" in last) == (
        True,
        True,
    )
    assert "marzipan" not in last
    assert await rebuilds(store)
