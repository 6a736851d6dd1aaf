import shutil

import psutil
import pytest

from human42.stack.orphans import is_alive
from tests.support.crashes import assert_each_ends_once, hold_mid_tick
from tests.support.world import eventually

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("purpose", "temporal_state"),
    [
        ("vote", "deleted"),
        pytest.param("vote", "kept", marks=pytest.mark.long),
        pytest.param("remark", "deleted", marks=pytest.mark.long),
    ],
)
def test_after_everything_is_killed_each_thought_gets_one_verdict(
    world, shared_provider, purpose, temporal_state
):
    label = f"{purpose} {temporal_state}"
    thoughts, release = hold_mid_tick(world, shared_provider, label, purpose)
    world.kill_everything()
    release()
    if temporal_state == "deleted":
        shutil.rmtree(world.home / "temporal")
    world.start()
    assert_each_ends_once(world, thoughts)
    # The four who had voted or spoken are not asked again; the five who were cut off are.
    asked = shared_provider.calls_about(f"{label}: sitting", purpose)
    assert len(asked) == (9 if purpose == "vote" else 18) + 5


@pytest.mark.parametrize("janitor", ["lives", pytest.param("dies", marks=pytest.mark.long)])
def test_a_killed_supervisor_leaves_nothing_running(world, shared_provider, janitor):
    thoughts, release = hold_mid_tick(world, shared_provider, f"janitor {janitor}")
    children = psutil.Process(world.supervisor.pid).children(recursive=True)
    if janitor == "dies":
        next(child for child in children if "human42.stack.orphans" in child.cmdline()).kill()
    world.supervisor.kill()
    world.supervisor.wait()
    if janitor == "lives":
        eventually(lambda: not any(map(is_alive, children)))
    assert "No world is running" in world.run("status").stderr
    release()
    world.start()
    assert not any(map(is_alive, children))
    assert_each_ends_once(world, thoughts)


def test_ctrl_c_stops_every_process(world):
    children = psutil.Process(world.supervisor.pid).children(recursive=True)
    world.stop()
    assert world.supervisor.returncode == 0
    assert not any(map(is_alive, children))
    assert "Traceback" not in world.logs()
