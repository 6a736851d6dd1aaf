"""Decisions, hooks and contributors, in a whole world."""

import json
import subprocess
from pathlib import Path

import httpx2
import pytest

from human42 import ApiError, Client
from tests.support.console import csrf_in
from tests.support.load import small_roster
from tests.support.provider import Gate, usual_reply
from tests.support.searches import in_database, in_temporal
from tests.support.world import NO_LIMITS, World, eventually, scripted_config

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
SECRETS = ("marzipan", "Kafka", "windlass", "So scores", "So says")


@pytest.fixture(scope="module")
def world(shared_provider, tmp_path_factory):
    home = tmp_path_factory.mktemp("society")
    small_roster(home)
    small_roster(home, "default-mode")
    with World(home, scripted_config(shared_provider), **NO_LIMITS) as running:
        yield running


def hooks_in(world, thought):
    tick = world.ended(thought)["committees"][0]["tick"]
    return next(
        e["payload"] for e in world.events(type="tick.triaged") if e["payload"]["tick"] == tick
    )["hooks"]


async def test_a_decision_is_private_until_it_is_published(world):
    asking = [
        "ask",
        "Which marzipan queue?",
        "--option",
        "Kafka",
        "--option",
        "<b>SQS|*",
        "--context",
        "-",
    ]
    done = subprocess.run(
        [world.program, *asking, "--report", "a.md", "--report", "a.html", "--json"],
        input="The windlass is full.",
        env=world.environment,
        cwd=world.home,
        capture_output=True,
        text=True,
    )
    decided = json.loads(done.stdout)["result"]
    assert (len(decided["ranking"]), len(decided["votes"]), decided["blocked"]) == (2, 9, [])
    assert "\\<b\\>SQS\\|\\*" in (world.home / "a.md").read_text()
    report = (world.home / "a.html").read_text()
    assert ("&lt;b&gt;SQS" in report, "<b>" in report, "src=" in report) == (True, False, False)

    own = [f"/v1/decisions/{decided['id']}", f"/d/{decided['id']}", f"/d/{decided['id']}/report.md"]
    assert [world.http.get(path).status_code for path in own] == [404] * 3
    paths = [
        "/v1/decisions",
        "/v1/events",
        "/v1/snapshot",
        "/v1/thoughts",
        "/v1/recall?q=queue",
        "/journal",
        "/",
    ]
    public = [world.http.get(path).text for path in paths] + [
        await in_temporal(world),
        world.logs(),
    ]
    public += [(await in_database(world.login(role)))[0] for role in ("api", "engine", "gate")]
    assert [word for word in SECRETS for each in public if word in each] == []
    logged = json.dumps([e for e in world.events() if "decision" in e["payload"]])
    assert not any(f'"{seat["agent"]}"' in logged for seat in decided["seats"])

    link = next(word for word in world.printed.split() if "/owner/sign-in" in word)
    with httpx2.Client(
        base_url=world.http.base_url, trust_env=False, follow_redirects=True
    ) as owner:
        assert "marzipan" in owner.get(link).text
        assert all("Kafka" in owner.get(path).text for path in own)
        foreign = owner.post(f"{own[1]}/publish", headers={"Origin": "https://elsewhere.example"})
        assert foreign.status_code == 403
        owner.post("/owner/sign-out", data={"csrf": csrf_in(owner.get("/owner"))})
        assert (owner.get("/owner").status_code, owner.get(link).status_code) == (401, 401)

    world.command("publish", decided["id"])
    shown = "".join(world.http.get(path).text for path in own)
    assert ("Kafka" in shown, "windlass" in shown, "standard input" in shown) == (
        True,
        False,
        False,
    )


def test_a_program_asks_with_the_owners_token(world, shared_provider, monkeypatch):
    shared_provider.script("form", {"form": "yes_no", "options": []}, "Should we move?")
    monkeypatch.setenv("HUMAN42_HOME", str(world.home))
    with Client() as client:
        decided = client.ask("Should we move?", context={"lease": "long " * 20_000}, seats=3)
        assert {each.option for each in decided.ranking} == {"Yes", "No"}
        assert "did not fit" in decided.notes[0]
        world.command("token", "--renew")
        with pytest.raises(ApiError) as refused:
            client.ask("Should we stay?")
    assert refused.value.code == "unauthorized"


def test_a_programs_files_all_arrive_though_they_share_a_name(world, tmp_path):
    paths = [tmp_path / folder / "notes.md" for folder in ("a", "bb")]
    for path in paths:
        path.parent.mkdir()
        path.write_text(path.parent.name)
    with Client(str(world.http.base_url), world.command("token")["token"]) as client:
        both, one = (client.ask("Should we?", context=c, seats=1) for c in (paths, paths[0]))
    assert [[use["characters"] for use in each.context] for each in (both, one)] == [[1, 2], [1]]


def test_a_contributor_writes_tries_and_applies_an_agent_and_its_bad_hook_harms_only_it(world):
    path = world.command("agents", "new", "Night-Watch", "--hook")["path"]
    hook = world.home / "night-watch.py"
    hook.write_text("def react(ideas, outcomes, memory):\n    return [1 / 0]\n")
    assert "line 2: ZeroDivisionError" in world.run("agents", "apply", path).stderr
    # It passes its checks, whose ideas have small ids, and then loops on every real one.
    looping = "    while ideas[0]['id'] > 30:\n        pass\n    return [2 for idea in ideas]\n"
    hook.write_text(f"def react(ideas, outcomes, memory):\n{looping}")
    tried = world.command("agents", "try", path, "Plant a park")
    assert (tried["hookMoveMilli"], tried["stance"]) == (2000, 6)
    assert tried["nearest"] in {agent["name"] for agent in world.get("/v1/agents")["agents"]}
    assert len(world.command("agents", "apply", path, str(EXAMPLES))["changed"]) == 6

    for number in range(3):
        hooks = hooks_in(world, world.send(f"Wake the watch {number}"))
        assert (hooks["night-watch"], "fault" in hooks["amygdala"]) == (
            {"fault": "time", "movesMilli": []},
            False,
        )
    assert world.get("/v1/agents/night-watch")["status"] == "quarantined"
    assert "night-watch" not in hooks_in(world, world.send("Let it sleep"))
    assert [e["payload"]["agent"] for e in world.events(type="agent.quarantined")] == [
        "night-watch"
    ]

    (world.folders.roster / "agents/archetype/night-watch.py").unlink()
    (world.folders.roster / "agents/region/insula.md").rename(world.home / "insula.md")
    assert "insula must stay" in world.run("agents", "apply").stderr
    (world.home / "insula.md").rename(world.folders.roster / "agents/region/insula.md")
    world.command("agents", "apply")
    eventually(lambda: world.get("/v1/agents/night-watch")["status"] == "active")


def test_a_missing_runner_harms_nobody(world):
    runner = world.process("runner")
    runner.suspend()
    try:
        assert hooks_in(world, world.send("Think without a runner")) == {}
    finally:
        runner.resume()
    assert len(world.events(type="agent.quarantined")) <= 1
    assert world.command("verify", "--rebuild")["rebuilt"]


@pytest.mark.long
def test_a_decision_outlives_its_world_and_one_ask_starts_and_stops_another(world, shared_provider):
    shared_provider.script("scores", gate := Gate(1))
    with Client(str(world.http.base_url), world.command("token")["token"]) as client:
        interrupted = client.ask("Should we wait?", seats=3, wait=False).id
    eventually(gate.holding.is_set)
    world.kill_everything()
    shared_provider.script("scores", usual_reply)
    gate.open()
    world.configure(daydream__min_seconds=1)
    assert world.command("ask", "Where should we go?", "--seats", "3")["status"] == "decided"
    assert "daydream" not in {call.purpose for call in shared_provider.calls}
    assert "No world is running" in world.run("status").stderr
    with world:
        assert len(world.command("show", interrupted, "--wait")["votes"]) == 3
