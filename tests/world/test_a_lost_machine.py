import json

import pytest
from temporalio.client import WorkflowHistory

from domains.operations.history_format import as_json
from tests.support.load import small_roster
from tests.support.provider import Gate, usual_reply
from tests.support.world import World, eventually, scripted_config

pytestmark = pytest.mark.slow


def refusal(world, *arguments):
    done = world.run(*arguments, "--json")
    assert done.returncode == 1
    return json.loads(done.stdout)["error"]["message"]


def test_a_world_comes_back_from_its_last_segment_and_carries_on(tmp_path, provider):
    config, copy = scripted_config(provider, price="1"), tmp_path / "copy"
    config += '[budget]\nmonthly_usd = "500"\n[committee]\nseats = 3'
    small_roster(tmp_path / "lost")
    provider.script("vote", gate := Gate(1))
    with World(tmp_path / "lost", config, snapshots__folder=copy) as lost:
        lost.command("snapshot")
        thought = lost.send("Plant a park")
        eventually(lambda: lost.events(type="vote.cast"))
        before = lost.events()
    gate.open()
    provider.script("vote", usual_reply)
    assert len(list(copy.glob("*.segment.zip"))) >= 1

    found = World(tmp_path / "found")
    found.folders.config.unlink()
    assert "never overwritten" in refusal(lost, "restore", str(copy))
    told = found.command("restore", str(copy))
    calls = len(provider.calls)
    with found:
        events = found.events()
        assert events[: len(before)] == before
        assert events[told["events"] - 1]["hash"] == told["head"]
        eventually(lambda: found.events(type="tick.completed"))
        assert len(provider.calls) == calls
        assert "human42 spent" in found.run("status").stdout
        assert "not an amount" in refusal(found, "spent", "a little")
        found.command("spent", "2.50")
        assert found.ended(thought)["status"] == "graduated"
        assert found.get("/v1/status")["budget"]["spentMicros"] > 2_500_000


@pytest.mark.long
def test_upkeep_drills_on_its_schedule_and_archives_histories(tmp_path, provider):
    small_roster(tmp_path)
    with World(tmp_path, scripted_config(provider), snapshots__drill_days=0.0002) as world:
        thought = world.ended(world.send("Plant a park"))["id"]
        drill = eventually(lambda: world.events(type="drill.completed"))[0]
        assert drill["payload"]["passed"], world.logs()
        assert world.get("/v1/status")["recovery"]["drill"]["passed"]
        (row,) = eventually(lambda: world.sql("SELECT * FROM histories WHERE tick = 1"))
    history = json.dumps(as_json(row["content"]))
    assert WorkflowHistory.from_json(row["workflow_id"], history).events
    assert '"identity"' not in history
    assert world.command("redact", thought)["texts"] > 1
    assert world.command("snapshot", "--drill")["drill"]["passed"]
