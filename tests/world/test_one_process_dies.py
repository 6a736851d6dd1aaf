import pytest

from tests.support.crashes import assert_each_ends_once, hold_mid_tick

pytestmark = pytest.mark.slow

# The short chaos run brings these down too.
ALSO_IN_CHAOS = [
    pytest.param(name, marks=pytest.mark.long) for name in ("broker", "postgres", "temporal")
]


@pytest.mark.parametrize("name", ["engine", "api", *ALSO_IN_CHAOS])
def test_a_killed_process_is_restarted_and_the_tick_ends_once(world, shared_provider, name):
    thoughts, release = hold_mid_tick(world, shared_provider, name)
    victim = world.process(name)
    victim.kill()
    release()
    assert_each_ends_once(world, thoughts)
    assert world.process(name).pid != victim.pid
    assert f"The {name} process stopped" in world.printed


async def test_workflows_terminated_by_an_operator_are_healed(world, shared_provider):
    thoughts, release = hold_mid_tick(world, shared_provider, "terminated")
    client = await world.temporal()
    ideas = [f"idea-{thought}" for thought in thoughts]
    for workflow in ("mind", f"tick-{world.get('/v1/status')['tick']}", *ideas):
        await client.get_workflow_handle(workflow).terminate()
    release()
    assert_each_ends_once(world, thoughts)


@pytest.mark.parametrize("victim", ["tick", "idea"])
async def test_the_mind_notices_by_itself_that_one_is_gone(world, shared_provider, victim):
    thoughts, release = hold_mid_tick(world, shared_provider, f"only the {victim}", "remark")
    name = f"tick-{world.get('/v1/status')['tick']}" if victim == "tick" else f"idea-{thoughts[2]}"
    client = await world.temporal()
    await client.get_workflow_handle(name).terminate()
    release()
    assert_each_ends_once(world, thoughts)
    await client.get_workflow_handle(name).result()
