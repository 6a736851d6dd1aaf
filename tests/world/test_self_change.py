import asyncio
import shlex
import subprocess

import pytest

from human42.stack.programs import TEMPORAL
from substrate.git.commands import git_line
from tests.support.load import small_roster
from tests.support.provider import vote
from tests.support.task_driver import AMYGDALA, NEWCOMER, diff, plan
from tests.support.world import NO_LIMITS, World, eventually, scripted_config, scripted_model

pytestmark = pytest.mark.slow

THOUGHT = "Add an agent that speaks for future generations"


def staffed_world(provider, home, *roles):
    provider.script("plan", plan(("add_agent", "future-generations")))
    provider.script("add_agent", NEWCOMER)
    provider.script("grade", {"reason": "It looks ahead.", "grade": "helped"})
    stances = iter([-2])
    provider.script("vote", lambda call: vote(next(stances, 9)))
    config = scripted_config(provider)
    for role in roles:
        config += scripted_model(role, context_tokens=8192)
    small_roster(home)
    return World(
        home, config, committee__seats=3, change__least_ticks=2, roster__least=3, **NO_LIMITS
    )


def reaches(world, thought, *stages):
    eventually(lambda: world.thought(thought).get("task", {}).get("stage") in stages)
    return world.thought(thought)["task"]


async def test_the_mind_gains_an_agent_once_the_owner_signals(provider, tmp_path):
    with staffed_world(provider, tmp_path, "implementer", "reviewer", "judge") as world:
        agents = len(world.get("/v1/agents")["agents"])
        thought = world.send(THOUGHT, kind="change")
        reaches(world, thought, "awaiting_approval")
        shown = world.run("approvals").stdout
        assert all(
            part in shown
            for part in ("+name: future-generations", "Raise disagreement", "No critical failures")
        )

        idea = (await world.temporal()).get_workflow_handle(f"idea-{thought}")
        for given in ([], [{"code": 7}], [["a"], None, 3]):
            await idea.signal("approve", args=given)
        eventually(lambda: len(world.events(type="signal.ignored")) == 3)
        assert "lacks the code" in await idea.query("last_signal")

        await idea.terminate()
        eventually(lambda: "idea-" in subprocess.check_output(listing(world), text=True))
        (waiting,) = world.command("approvals")["approvals"]
        for _ in range(2):
            subprocess.run(shlex.split(waiting["signal"]), check=False, capture_output=True)
        assert reaches(world, thought, "graded")["grade"] == "helped"
        assert [each["payload"]["agents"] for each in world.events(type="tick.triaged")] == [
            agents,
            agents + 1,
            agents + 1,
        ]
        assert "grade" in {
            each["payload"]["reason"] for each in world.events(type="standing.moved")
        }
        assert len(world.events(type="task.merged")) == 1

        canary = next(
            each for each in world.command("doctor")["checks"] if each["name"] == "canary"
        )
        assert canary["result"] == "ok"
        histories = b"".join(
            e.SerializeToString() for each in await world.histories() for e in each.events
        )
        assert b"future-generations" in histories
        assert b"great-grandchildren" not in histories
        world.command("export", "life.zip")
    assert world.command("replay", "life.zip")["ticks"] == 3


def listing(world):
    program = TEMPORAL.folder(world.folders.cache) / "bin" / "temporal"
    running = "WorkflowType = 'Idea' AND ExecutionStatus = 'Running'"
    return [
        program,
        "workflow",
        "list",
        "--address",
        world.address.temporal_address,
        "--query",
        running,
    ]


def test_the_owner_walks_the_whole_path_with_no_implementer(provider, tmp_path):
    with staffed_world(provider, tmp_path) as world:
        thought = world.command("think", "Calm the amygdala", "--kind", "change", "--wait")["id"]
        assert world.thought(thought)["task"]["status"] == "unstaffed"
        before = (path := world.folders.roster / AMYGDALA).read_text()
        (tmp_path / "bad.diff").write_text(
            diff(AMYGDALA, before, before.replace("urgency", "urgancy"))
        )
        assert "Did you mean 'urgency'" in world.run("task", "patch", thought, "bad.diff").stderr
        (tmp_path / "good.diff").write_text(
            diff(AMYGDALA, before, before.replace("urgency: 3", "urgency: 1"))
        )
        assert (
            world.command("task", "patch", thought, "good.diff")["task"]["status"]
            == "awaiting_approval"
        )
        assert world.command("approve", thought)["task"]["status"] == "merged"
        eventually(lambda: "urgency: 1" in path.read_text())
        assert world.run("reject", thought).returncode == 1
        assert not world.events(type="cage.refused,signal.ignored")


@pytest.mark.timeout(900)
@pytest.mark.long
async def test_a_kill_at_each_stage_ends_in_exactly_one_merge(provider, tmp_path):
    """A trigger stalls each stage's event, so the kill lands between the work and its record."""
    stages = [
        "screened",
        "scored",
        "patched",
        "checked",
        "reviewed",
        "offered",
        "snapshotted",
        "merged",
        "graded",
    ]
    with staffed_world(provider, tmp_path, "implementer", "reviewer") as world:
        world.sql(HOLDING)
        world.sql(f"INSERT INTO stalls SELECT 'task.' || unnest(ARRAY{stages})")
        thought = world.send(THOUGHT, kind="change")
        for stage in stages:
            if stage == "snapshotted":
                reaches(world, thought, "awaiting_approval")
                world.kill_everything()
                world.start()
                code = world.command("approvals")["approvals"][0]["code"]
                await (
                    (await world.temporal())
                    .get_workflow_handle(f"idea-{thought}")
                    .signal("approve", code)
                )
            while not world.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"):
                await asyncio.sleep(0.2)
            assert not world.events(type=f"task.{stage}")
            world.sql(f"DELETE FROM stalls WHERE type = 'task.{stage}'")
            world.kill_everything()
            world.start()
        reaches(world, thought, "graded")
        assert [len(world.events(type=f"task.{stage}")) for stage in stages] == [1] * len(stages)
        assert git_line(world.folders.roster, "rev-list", "--count", "main") == "2"
        assert [
            len(provider.calls_about(THOUGHT, each)) for each in ("plan", "add_agent", "review")
        ] == [1] * 3
        world.command("verify", "--rebuild")


HOLDING = """
    CREATE TABLE stalls (type text PRIMARY KEY);
    CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$ BEGIN
        PERFORM pg_sleep(600) FROM stalls WHERE type = NEW.type;
        RETURN NEW;
    END $$;
    CREATE TRIGGER stall AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION stall();
"""
