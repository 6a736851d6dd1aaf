import pytest

from contract.steps import AgentRef, StaleTick, TickRef
from domains.committees.tick_steps import TickSteps
from substrate.settings.registry import parameters
from tests.support.stepped_world import stepped_world
from tests.support.store import SITE, scripted_settings


async def test_no_agent_sits_on_two_committees_in_one_tick(store, provider):
    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 5})
    ) as stepped:
        for number in range(4):
            await store.pool(f"Idea {number}")
        seats = await stepped.convene()
    assert len({seat.thought for seat in seats}) == 3
    assert len({seat.agent for seat in seats}) == 15


async def test_a_ticks_inputs_are_fixed_when_it_opens(store, provider):
    settings = scripted_settings(provider.url, pool={"size": 2, "promotions_per_tick": 1})
    async with stepped_world(store, settings) as stepped:
        for number in range(5):
            await store.pool(f"Idea {number}")
        seats = await stepped.convene()
        ref = AgentRef(tick=1, agent="amygdala")
        before = await stepped.tick_steps.triage(ref)

        await store.pool("A latecomer")
        changed = scripted_settings(provider.url, seed=7, triage={"points": 10})
        await store.found(changed, kinds=())
        stepped.tick_steps = TickSteps(store.engine, parameters(changed), store.folders, SITE)

        assert await stepped.tick_steps.triage(ref) == before
        await stepped.close(seats)
    types = [event.type for event in await store.events()]
    assert types[-2:] == ["tick.completed", "world.configured"]


async def test_past_the_pools_size_ideas_expire_visibly(store, provider):
    settings = scripted_settings(provider.url, pool={"size": 2, "promotions_per_tick": 1})
    async with stepped_world(store, settings) as stepped:
        thoughts = [await store.pool(f"Idea {number}") for number in range(5)]
        await stepped.run_tick()
        views = [await stepped.read(thought) for thought in thoughts]
    assert sorted(view.status for view in views) == ["expired"] * 2 + ["graduated"] + ["pooled"] * 2
    assert {view.expiry.reason for view in views if view.expiry} == {"pool_full"}


async def test_nothing_is_promoted_that_the_cap_cannot_afford(store, provider):
    settings = scripted_settings(
        provider.url, model={"input_usd_per_mtok": "5"}, budget={"monthly_usd": "0.01"}
    )
    async with stepped_world(store, settings) as stepped:
        await store.pool("Plant a park")
        assert await stepped.run_tick() == []
    (opened,) = await store.events("tick.opened")
    assert (opened.payload["allowanceMicros"], opened.payload["rung"]) == (4500, "hibernation")


async def test_norms_are_shipped_and_then_estimated_from_real_ideas(store, provider):
    settings = scripted_settings(
        provider.url, triage={"recalibrate_after_ideas": 10}, pool={"promotions_per_tick": 0}
    )
    async with stepped_world(store, settings) as stepped:
        for number in range(21):
            await store.pool(f"Idea {number}")
            if number % 5 == 0:
                await stepped.run_tick()
    calibrations = [event.payload for event in await store.events("assessor.calibrated")]
    assert [each["ideasAssessed"] for each in calibrations] == [0, 11]
    assert calibrations[0]["norms"] != calibrations[1]["norms"]


async def test_a_tick_cannot_open_out_of_turn(store, provider):
    async with stepped_world(store, scripted_settings(provider.url)) as stepped:
        await stepped.convene()
        with pytest.raises(StaleTick, match="not at tick 2"):
            await stepped.tick_steps.open_tick(TickRef(tick=2))
