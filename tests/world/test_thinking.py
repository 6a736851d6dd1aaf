"""A whole world, as its owner and its visitors use it."""

import hashlib
import json
import subprocess
from collections import defaultdict

import rfc8785

from substrate.settings.folders import OWNER_SECRET
from tests.support.provider import Raw, usual_reply, vote
from tests.support.world import eventually


def test_think_shows_every_step_and_then_the_verdict(world):
    done = world.run("think", "Put a free water fountain in every park", "--wait")
    assert done.returncode == 0
    labels = [line.split()[0] for line in done.stdout.splitlines() if line[:1].isalpha()]
    steps = ["Moderated", "Assessed", "Triaged", "Seated", "Round", "Voted", "Verdict"]
    assert [label for label in dict.fromkeys(labels) if label in steps] == steps
    assert f"by {world.get('/v1/status')['agents']} agents" in done.stdout
    assert "GRADUATED with a mean of +6.0: 9 for, 0 against" in done.stdout
    assert done.stdout.count("“It suits what I value.”") == 9


def test_a_bad_proposal_is_abandoned(world, shared_provider):
    shared_provider.script("vote", vote(-7), "Pave the river")
    result = world.command("think", "Pave the river", "--wait")
    assert (result["status"], [each["stance"] for each in result["votes"]]) == (
        "abandoned",
        [-7] * 9,
    )
    assert world.command("show", result["id"]) == world.thought(result["id"]) == result


def test_a_question_is_answered(world):
    thought = world.ended(world.send("Is the river ours to pave?"))
    assert (thought["kind"], thought["status"], len(thought["votes"])) == (
        "question",
        "answered",
        9,
    )


def test_a_stated_kind_overrides_the_assessor(world, shared_provider):
    shared_provider.script("vote", vote(2), "Add an agent for rivers")
    result = world.command("think", "Add an agent for rivers", "--kind", "Change", "--wait")
    assert (result["kind"], result["status"]) == ("change", "abandoned")


def test_a_prohibited_thought_is_refused_and_never_served(world, shared_provider):
    shared_provider.script("moderation", {"class": "self_harm"}, "A dark thought")
    thought = world.ended(world.send("A dark thought"))
    assert (thought["status"], thought["refusal"]["class"]) == ("refused", "self_harm")
    assert "findahelpline.com" in thought["refusal"]["message"]
    assert "dark" not in json.dumps([thought, world.get("/v1/thoughts")])
    assert shared_provider.calls_about("A dark thought", "assessment") == []


def test_odd_stances_are_read_clamped_or_blocked(world, shared_provider):
    text, odd = "Count the ducks", iter(["4", "N/A", 99])
    given = defaultdict(lambda: next(odd, 1))
    shared_provider.script("vote", lambda call: vote(given[call.agent]), text)
    thought = world.ended(world.send(text))
    agent_of = {stance: agent for agent, stance in given.items()}
    stances = {each["agent"]: each["stance"] for each in thought["votes"]}
    assert (stances[agent_of["4"]], stances[agent_of[99]], len(stances)) == (4, 10, 8)
    blocked = [
        (s["agent"], s["blocked"]) for s in thought["committees"][0]["seats"] if "blocked" in s
    ]
    assert blocked == [(agent_of["N/A"], "invalid_reply")]
    assert [c.agent for c in shared_provider.calls_about(text, "vote")].count(agent_of["N/A"]) == 3


def test_a_thought_waits_hidden_while_no_moderator_answers(world, shared_provider):
    text = "Wait for the moderator"
    shared_provider.script("moderation", Raw({}, 429), text)
    thought = world.send(text)
    eventually(lambda: len(shared_provider.calls_about(text, "moderation")) >= 3)
    waiting = world.thought(thought)
    assert (waiting["status"], "text" in waiting) == ("received", False)
    shared_provider.script("moderation", usual_reply, text)
    assert world.ended(thought)["status"] == "graduated"


def test_a_thought_that_no_model_can_read_is_not_left_waiting(world):
    thought = world.ended(world.send("\N{DECIDUOUS TREE}" * 2000))
    assert (thought["status"], thought["expiry"]["reason"]) == ("expired", "too_long")


def test_hostile_text_stays_text_in_the_terminal(world, shared_provider):
    shared_provider.script(
        "vote", vote(5, "Yes\x1b[2J [red]\nVerdict ABANDONED"), "[bold]Shout[/] [31m"
    )
    printed = world.run("think", "[bold]Shout[/] \x1b[31m", "--wait").stdout
    assert "\x1b" not in printed
    assert "“[bold]Shout[/] [31m”" in printed
    assert [line for line in printed.splitlines() if line.startswith("Verdict")] == [
        "Verdict    GRADUATED with a mean of +5.0: 9 for, 0 against"
    ]


def test_anyone_can_check_the_chain_and_the_votes_from_the_routes(world):
    thought = world.ended(world.send("Check my arithmetic"))
    previous = ""
    for seq, event in enumerate(world.events(), start=1):
        claimed = event.pop("hash")
        previous = hashlib.sha256(previous.encode() + rfc8785.dumps(event)).hexdigest()
        assert (event["seq"], claimed) == (seq, previous)
    cast = world.events(type="vote.cast", thought=thought["id"])
    assert [each["payload"]["agent"] for each in cast] == [
        each["agent"] for each in thought["votes"]
    ]
    for event, opened in zip(cast, thought["votes"], strict=True):
        rationale = hashlib.sha256((opened["rationaleSalt"] + opened["rationale"]).encode())
        sealed = {name: opened[name] for name in ("agent", "stance", "forecast", "salt")}
        sealed |= {"ballot": thought["committees"][0]["ballot"], "rationale": rationale.hexdigest()}
        assert hashlib.sha256(rfc8785.dumps(sealed)).hexdigest() == event["payload"]["commitment"]


def test_every_command_prints_one_object_whose_next_actions_run(world):
    thought = world.ended(world.send("Try every command"))["id"]
    actions = set()
    for command in (
        "status",
        "doctor",
        "verify",
        "agents list",
        "events --limit 5",
        f"show {thought}",
    ):
        printed = json.loads(world.run(*command.split(), "--json").stdout)
        assert list(printed) == ["ok", "command", "result", "nextActions"]
        assert printed["ok"]
        assert command.startswith(printed["command"])
        actions |= set(printed["nextActions"])
    assert len(actions) >= 4
    for action in actions:
        assert subprocess.run(action, shell=True, cwd="/", capture_output=True).returncode == 0


def test_events_can_be_followed(world):
    after = str(world.get("/v1/status")["events"])
    following = [world.program, "events", "--follow", "--type", "idea.graduated", "--after", after]
    with subprocess.Popen(
        following, env=world.environment, stdout=subprocess.PIPE, text=True
    ) as follower:
        thought = world.send("Follow me")
        line = follower.stdout.readline()
        follower.terminate()
    assert thought in line


def test_a_second_up_is_refused_and_the_first_carries_on(world):
    second = world.run("up", "--port", "0")
    assert second.returncode == 1
    assert f"already running at {world.address.url}" in second.stderr
    assert world.ended(world.send("Still here"))["status"] == "graduated"


async def test_operators_can_read_a_tick_in_temporal(world):
    thought = world.ended(world.send("Show the operator"))
    tick = thought["committees"][0]["tick"]
    client = await world.temporal()
    handle = client.get_workflow_handle(f"tick-{tick}")
    await handle.result()
    summaries = [
        json.loads(event.user_metadata.summary.data)
        async for event in handle.fetch_history_events()
        if event.HasField("activity_task_scheduled_event_attributes")
    ]
    roster = [agent["name"] for agent in world.get("/v1/agents")["agents"]]
    assert sorted(s for s in summaries if s.startswith("triage")) == sorted(
        f"triage · {a}" for a in roster
    )
    assert {s for s in summaries if s.startswith("vote")} == {
        f"vote · {v['agent']}" for v in thought["votes"]
    }
    await client.get_workflow_handle(f"idea-{thought['id']}").result()
    found = client.list_workflows(f"Idea = '{thought['id']}' OR Tick = {tick}")
    assert {each.id async for each in found} == {f"idea-{thought['id']}", f"tick-{tick}"}
    described = f"{world.address.temporal_ui_url}/api/v1/namespaces/default"
    assert world.http.get(described).status_code == 401
    token = world.folders.secret(OWNER_SECRET)
    namespace = world.http.get(described, headers={"Authorization": f"Bearer {token}"})
    assert namespace.json()["config"]["workflowExecutionRetentionTtl"] == f"{7 * 86_400}s"
