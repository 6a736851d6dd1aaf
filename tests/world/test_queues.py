"""The commands and the scheduled observer, in a whole world."""

from datetime import timedelta

import pytest

from tests.support.load import small_roster
from tests.support.provider import Gate
from tests.support.world import World, eventually, scripted_config

pytestmark = pytest.mark.slow


async def test_the_observer_pauses_a_failing_queue_and_the_commands_explain_it(provider, tmp_path):
    small_roster(tmp_path)
    config = f"{scripted_config(provider)}\n[observer]\nenforce = true\nlook_seconds = 2\n"
    provider.script("observation", {"action": "pause", "queue": "engine", "minutes": 10})
    provider.script("moderation", gate := Gate(0))
    with World(tmp_path, config) as world:
        thought, client = world.send("Plant a park"), await world.temporal()
        eventually(gate.holding.is_set)
        assert world.command("queue", "stats")["observer"] == {
            "mode": "enforced",
            "observations": [],
        }
        with world.frozen("engine"):
            for number in range(5):
                await client.start_workflow(
                    "Unheard",
                    id=f"u-{number}",
                    task_queue="engine",
                    run_timeout=timedelta(seconds=1),
                )
            eventually(lambda: world.events(type="queues.observed"), every=0.5)

        stats = world.run("queue", "stats").stdout
        assert "The observer paused the engine queue." in stats
        assert "The model suggested pausing engine for 10 minutes. Applied." in stats
        assert "u-4, on engine. run timeout" in stats
        assert f"{world.address.temporal_ui_url}/namespaces/default/task-queues/engine" in stats
        (idea,) = world.command("runs", "--kind", "idea")["runs"]
        assert idea["id"] == f"idea-{thought}"
        assert [(w["step"], w["state"]) for w in idea["waits"]] == [("moderate", "running")]
        assert world.run("runs", "--state", "timed_out").stdout.count("run timeout") == 5

        assert "The observer paused the engine queue." in world.run("resume").stdout
        gate.open()
        assert world.ended(thought)["status"] == "graduated"
        world.command("verify", "--rebuild")
    stopped = world.run("runs")
    assert (stopped.returncode, "No world is running" in stopped.stderr) == (1, True)
