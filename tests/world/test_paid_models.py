"""A world with a key, a cap and a provider that misbehaves, as its owner sees it."""

import json

import psutil
import pytest

from substrate.settings.folders import write_private
from tests.support.catalogues import serve_openrouter
from tests.support.load import send_many, small_roster
from tests.support.provider import Gate, Raw, completion, usual_reply
from tests.support.searches import in_database, in_temporal
from tests.support.world import NO_LIMITS, World, eventually, scripted_config

pytestmark = pytest.mark.slow

KEY = "not-a-real-key-0123456789"


@pytest.fixture(scope="module")
def world(shared_provider, tmp_path_factory):
    """Starts on a free model, and is given paid ones while it runs."""
    home = tmp_path_factory.mktemp("paid")
    small_roster(home)
    serve_openrouter(shared_provider)
    write_private(home / "given.key", KEY)
    config = scripted_config(shared_provider).partition("[[models]]")[0]
    world = World(
        home, config + '[[models]]\nid="x"\nprovider="scripted"\nfamily="x"\nroles=["judge"]'
    )
    world.configure(**NO_LIMITS)
    world.environment["OPENROUTER_API_KEY"] = KEY
    with world:
        options = ["--url", shared_provider.url, "--key-file", "given.key", "--no-fallback"]
        world.command("models", "add", "openrouter", "--monthly-usd", "500", *options)
        eventually(lambda: world.printed.count("Ctrl-C") == 2)
        yield world


def test_a_running_world_takes_up_new_models_and_shows_what_they_cost(world):
    sent = world.send("Plant a park")
    # The last call about it is the second moderation, after its verdict.
    eventually(lambda: world.events(type="proposal.queued"))
    thought = world.thought(sent)
    assert len({vote["model"] for vote in thought["votes"]}) == 3
    listed = world.command("models", "list")
    assert listed["spread"] == dict.fromkeys(listed["spread"], 6)
    assert sum(model["fit"]["votes"] for model in listed["models"] if "fit" in model) == 9
    budget = world.command("status")["budget"]
    assert sum(row["micros"] for row in budget["spend"]) == budget["spentMicros"]
    assert budget["spentMicros"] == thought["costMicros"] > 0
    printed, page = world.run("status").stdout, world.http.get("/status").text
    assert all(label in printed for label in ("By day", "By role", "By model"))
    assert page.count('<rect class="role') == 3
    vote = thought["votes"][0]
    assert vote["model"] in world.http.get(f"/agents/{vote['agent']}").text


async def test_the_key_reaches_the_provider_and_nothing_else(world, shared_provider):
    shared_provider.script("plan", {"stages": [], "note": "It needs no change."})
    checked = world.command("models", "check")
    assert len(checked["models"]) == 6
    assert any("no spending limit" in warning for warning in checked["warnings"])
    echo = Raw({"error": {"message": f"Unknown key {KEY}"}}, 401)
    shared_provider.script("moderation", echo)
    failed = world.run("models", "check")
    assert (failed.returncode, failed.stdout.count("Unknown key [key]")) == (1, 6)
    thought = world.send("Use the wrong key")
    eventually(lambda: "refused the key" in world.run("show", thought).stdout)
    shared_provider.script("moderation", usual_reply)
    world.ended(thought)

    assert {call.headers["Authorization"] for call in shared_provider.calls} == {f"Bearer {KEY}"}
    children = psutil.Process(world.supervisor.pid).children()
    seen = [await in_temporal(world), world.logs(), failed.stdout, failed.stderr]
    seen += [
        repr((child.environ(), child.cmdline())) for child in children if child.name() != "postgres"
    ]
    seen += [repr(world.events()), (await in_database(world.login("engine")))[0]]
    assert [KEY in each for each in seen] == [False] * len(seen)


async def test_a_backlog_at_intake_does_not_hold_up_a_committee(world, shared_provider):
    shared_provider.script("remark", sitting := Gate(0), "Sit through a flood")
    thought = world.send("Sit through a flood")
    eventually(sitting.holding.is_set)
    shared_provider.script("moderation", Raw({}, 400))
    await send_many(world, (f"Flood {number}" for number in range(120)))
    sitting.open()
    assert world.ended(thought)["status"] == "graduated"
    shared_provider.script("moderation", {"class": "crime"})
    eventually(lambda: not world.get("/v1/status")["thoughts"]["received"], every=1)
    shared_provider.script("moderation", usual_reply)


def test_with_every_provider_down_ticks_go_on_and_nothing_is_invented(world, shared_provider):
    shared_provider.script("vote", gate := Gate(0, lambda call: Raw({}, 503)))
    thought = world.send("Outlast the outage")
    eventually(gate.holding.is_set)
    shared_provider.stop()
    gate.open()
    eventually(lambda: world.thought(thought)["status"] == "pooled")
    tick = world.get("/v1/status")["tick"]
    eventually(lambda: world.get("/v1/status")["tick"] >= tick + 3)
    (committee,) = world.thought(thought)["committees"]
    assert [seat["blocked"] for seat in committee["seats"]] == ["unreachable"] * 9
    assert "votes" not in committee
    shared_provider.script("vote", usual_reply)
    shared_provider.start()
    assert world.ended(thought)["status"] == "graduated"


def test_the_owner_is_told_of_a_provider_that_overbills(world, shared_provider):
    dear = completion(json.dumps({"class": "none"})).body | {"usage": {"cost": 0.05}}
    shared_provider.script("moderation", Raw(dear), "Overbill me")
    thought = world.send("Overbill me")
    eventually(lambda: "models resume openrouter" in world.printed)
    assert "models resume openrouter" in world.run("doctor").stdout
    first, *_ = world.events(type="call.recorded", thought=thought)
    assert first["payload"]["costMicros"] == 50_000
    world.command("models", "resume", "openrouter")
    assert world.ended(thought)["status"] == "graduated"
    assert world.command("verify", "--rebuild")["rebuilt"]


def test_a_key_file_that_holds_something_else_is_explained(tmp_path, provider):
    write_private(tmp_path / "a.key", f"My key is {KEY}")
    config = scripted_config(provider).replace("concurrency", 'api_key_file = "a.key"\nconcurrency')
    done = World(tmp_path, config).run("models", "check")
    assert (done.returncode, KEY in done.stderr) == (1, False)
    assert "Give only the key" in done.stderr


def test_a_cap_that_is_lowered_in_the_file_binds_without_a_command(world):
    config = world.folders.config
    config.write_text(config.read_text().replace('monthly_usd = "500"', 'monthly_usd = "0.01"'))
    eventually(lambda: world.printed.count("Ctrl-C") == 3)
    assert world.get("/v1/status")["budget"]["monthlyCapMicros"] == 10_000
    assert "can never cover" in world.printed
