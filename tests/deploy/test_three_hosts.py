"""docker-compose.yml's own services, with the runner and the models on hosts of their own."""

import json
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from domains.roster.repository import LAUNCH_ROSTER
from substrate.settings.folders import Folders, write_private
from tests.support import confinement
from tests.support.compose import CHECKOUT, Deployment
from tests.support.console import csrf_in
from tests.support.github import REPOSITORY, TOKEN, GitHub
from tests.support.network import three_hosts
from tests.support.outside import WebService
from tests.support.provider import Gate, Provider, usual_reply
from tests.support.task_driver import NEWCOMER, plan
from tests.support.world import HUMAN42, eventually, scripted_config, scripted_model

pytestmark = pytest.mark.slow

SERVICES = [(name, "") for name in ("engine", "broker", "api", "gate", "runner")]
SERVICES += [("engine", "-2"), ("broker", "-2")]
HOOKED = ["amygdala", "hippocampus"]
SETTINGS = """
[committee]
seats = 3
rounds = 1

[daydream]
enabled = false

[intake]
visitor_per_minute = 1000
visitor_waiting = 1000

[roster]
least = 3
""" + "".join(map(scripted_model, ("implementer", "reviewer")))
OUTSIDE = """
[[channels]]
name = "phone"
url_file = "keys/phone.url"

[github]
repository = "{repository}"
token_file = "keys/github.key"
api_url = "{url}"
git_url = "{url}"
"""


@pytest.fixture(scope="module")
def network():
    with three_hosts() as made:
        yield made


@pytest.fixture(scope="module")
def models(network):
    with network.at("inference"):
        provider = Provider()
    yield provider
    provider.stop()


@pytest.fixture(scope="module")
def phone(network):
    with ExitStack() as stack:
        with network.at("engine"):
            service = stack.enter_context(WebService())
        yield service


@pytest.fixture(scope="module")
def github(network, tmp_path_factory):
    with network.at("engine"):
        standing_in = GitHub(tmp_path_factory.mktemp("github"))
    yield standing_in
    standing_in.stop()


@pytest.fixture(scope="module")
def world(network, models, phone, github, encoder, tmp_path_factory):
    config = scripted_config(models).replace(f'base_url = "{models.url}"', 'hosts = ["gpu"]')
    config = f'temporal_namespace = "minds"\n{config}{SETTINGS}'
    config += OUTSIDE.format(repository=REPOSITORY, url=github.url)
    with Deployment(tmp_path_factory.mktemp("deployed"), config, network) as world:
        home, cache = world.volume("world", "/world"), world.volume("cache", "/cache")
        shutil.copytree(LAUNCH_ROSTER / "region", home / "roster" / "agents" / "region")
        # These hosts reach no hub.
        shutil.copytree(Folders.from_environment().encoder, Folders(home, cache).encoder)
        keys = world.project / "deploy" / "keys"
        write_private(keys / "phone.url", f"json://127.0.0.1:{phone.port}/phone")
        write_private(keys / "github.key", TOKEN)
        subprocess.run(["chown", "-R", f"--reference={home}", home, cache, keys], check=True)
        world.start_servers()
        world.command("prepare", service="prepare")
        world.command("certs", "issue", "gpu", "--duty", "inference")
        for name, copy in SERVICES:
            world.up(name, copy)
        carried = world.project / "volumes" / "certs" / "hosts" / "gpu"
        command = [HUMAN42, "worker", "inference", "--certificate", carried, "--slots", "3"]
        command += ["--gate", f"{network.engine_seen_from('inference')}:7443"]
        with network.at("inference"):
            world.keep("inference", [*command, "--server", models.url])
        for name, copy in SERVICES:
            world.until_healthy(name, copy)
        yield world


def hooks_in(world, thought):
    eventually(lambda: world.thought(thought)["status"] == "graduated")
    tick = world.thought(thought)["committees"][-1]["tick"]
    triaged = [event["payload"] for event in world.events(type="tick.triaged")]
    return next(each["hooks"] for each in triaged if each["tick"] == tick)


def test_a_thought_reaches_its_verdict_by_way_of_all_three(world):
    thought = world.send("Plant a park")
    assert list(hooks_in(world, thought)) == HOOKED
    checks = {each["name"]: each["result"] for each in world.command("doctor")["checks"]}
    assert (checks["runner"], checks["canary"]) == ("ok", "ok")


def test_each_process_has_its_own_secrets_and_no_others(world):
    def secrets_of(name):
        found = world.execute(name, "find", "/world/secrets", "-type", "f").stdout.split()
        return {path.split("/")[3] for path in found}

    held = {name: secrets_of(name) for name in ("engine", "broker", "api", "gate", "runner")}
    own = {name: {name} for name in ("engine", "broker", "api")}
    assert held == own | {"gate": {"gate", "certs"}, "runner": set()}
    assert "broker's database login" in world.run("worker", "broker", service="engine").stderr
    assert world.command("snapshot", service="broker")["events"]
    assert not world.once("api", "ls", "/world/snapshots")

    borrowed = world.project / "volumes" / "world" / "secrets" / "broker" / "broker.login"
    shutil.copy(world.project / "volumes" / "engine-secrets" / "engine.login", borrowed)
    borrowed.chmod(0o644)
    assert "is not the broker's" in world.run("worker", "broker", service="engine").stderr
    borrowed.unlink()


def test_from_the_runners_host_only_its_own_work_is_to_be_had(world, network, tmp_path):
    certs, engine = world.project / "volumes" / "certs", network.engine_seen_from("runner")
    cast = confinement.issue_the_cast(certs, tmp_path)
    subprocess.run(["chown", "-R", f"--reference={certs}", certs], check=True)
    trying = [sys.executable, "-m", confinement.__name__, f"{engine}:7443", cast]
    with network.at("runner"):
        told = subprocess.run(trying, cwd=CHECKOUT, stdout=subprocess.PIPE, check=True).stdout
        for port in (5432, 7233):
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection((engine, port))
    assert json.loads(told) == confinement.EXPECTED


def test_a_change_waits_for_a_runner_that_is_cut_off_and_is_merged_once_it_is_back(
    world, network, models, phone, github
):
    def task():
        return world.thought(change).get("task", {})

    models.script("plan", plan(("add_agent", "future-generations")))
    models.script("add_agent", NEWCOMER)
    with network.cut_off("runner"):
        change = world.send("Add an agent that speaks for future generations", kind="change")
        eventually(lambda: task().get("stage") == "checking")
        assert hooks_in(world, change) == {}
        assert world.ended(world.send("Think without a runner"))["status"] == "graduated"
        assert task()["stage"] == "checking"
    eventually(lambda: task()["status"] == "awaiting_approval")
    assert len([call for call in models.calls if call.purpose == "add_agent"]) == 1
    world.command("approve", change)
    eventually(lambda: task()["status"] == "merged")
    hooks = hooks_in(world, world.send("Welcome the newcomer"))
    assert [name for name, each in hooks.items() if "fault" not in each] == HOOKED
    assert world.get("/v1/agents/future-generations")["status"] == "active"
    eventually(lambda: any(each.get("merged") for each in github.items))
    assert len([each for each in github.items if "head" in each]) == 1
    assert phone.titles("/phone").count("A patch waits for your approval") == 1


def test_the_console_and_the_owners_container_each_stop_the_models_on_the_other_host(world, models):
    def from_the_console():
        page = world.http.get(world.command("sign-in")["url"], follow_redirects=True)
        assert world.http.post("/owner/kill", data={"csrf": csrf_in(page)}).status_code == 303
        world.http.cookies.clear()

    for number, kill in enumerate((from_the_console, lambda: world.command("kill"))):
        kill()
        thought = world.send(words := f"Wait for the owner, {number}")
        assert world.thought(thought)["wait"]["hindrance"] == "held"
        assert "stopped the mind" in world.run("doctor").stdout
        assert not models.calls_about(words, "moderation")
        world.command("resume")
        assert world.ended(thought)["status"] == "graduated"
        assert models.calls_about(words, "moderation")


def test_cutting_off_the_models_in_mid_ballot_costs_no_agent_anything_and_heals(
    world, network, models
):
    def standings():
        return {each["name"]: each["standing"] for each in world.get("/v1/agents")["agents"]}

    models.script("vote", voting := Gate(0))
    interrupted = world.send("Vote while the line goes dead")
    eventually(voting.holding.is_set)
    before = standings()
    with network.cut_off("inference"):
        models.script("vote", usual_reply)
        voting.open()
        eventually(lambda: world.events(type="idea.returned", thought=interrupted))
        blocked = world.events(type="agent.blocked", thought=interrupted)
        assert [event["payload"]["reason"] for event in blocked] == ["unreachable"] * 3
        assert standings() == before
        waiting = world.send("Wait for the models")
        assert world.get("/healthz")
        world.until_healthy("runner")
    assert [world.ended(each)["status"] for each in (interrupted, waiting)] == ["graduated"] * 2
    assert not world.events(type="agent.quarantined")
    assert world.command("verify", "--rebuild")["rebuilt"]
