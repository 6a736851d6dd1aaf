"""A deploy's rules and refusals. Here a release is a script, and a world's data a few files."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from contract.errors import Conflict, InvalidRequest
from human42.releases.installing import Installation
from human42.releases.switching import Switch, require_switchable
from human42.stack.address import NotRunning, find_world, sole_supervisor
from substrate.kill_switch import killed_at
from substrate.releases.deploys import Deploys
from substrate.releases.store import Releases
from substrate.settings.deploying import Deploying
from substrate.settings.loading import BadConfig, settings_of
from substrate.settings.schema import Settings
from tests.support.releases import CHECKOUT, COMMIT, HEALTHY, commit, deployed, scripted_release
from tests.support.store import quiet
from tests.support.world import World, eventually

PARTS = ("postgres", "temporal", "roster/.git")
MIGRATES = f'cd "$HUMAN42_HOME"; for part in {" ".join(PARTS)}; do echo new > $part/data; done'
HANGS = f"{MIGRATES}; echo $$ > pid; mv pid started; exec sleep 600"
FAILS = f"""{MIGRATES}; echo '{{"ok": false, "error": {{"cause": "It is ill."}}}}'; exit 1"""


@pytest.fixture
def world(tmp_path):
    stopped = World(tmp_path / "world")
    for part in PARTS:
        (stopped.home / part).mkdir(parents=True)
        (stopped.home / part / "data").write_text("old")
    return stopped


def data(world):
    return [(world.home / part / "data").read_text().strip() for part in PARTS]


def refusal(world, *arguments):
    done = world.run(*arguments, "--json")
    assert done.returncode == 1, done.stdout + done.stderr
    return json.loads(done.stdout)["error"]["message"]


async def switch_to(folders, script, before=lambda name: None, **settings):
    deploys = Deploys(folders.home)
    with deploys.preparing():
        deploy = deploys.begin(COMMIT)
        scripted_release(folders.home, deploy.name, script)
        before(deploy.name)
        deploys.advance(deploy.name, ("installing",), "waiting")
        with Switch(Settings(deploy=Deploying(**settings)), folders, quiet()) as switch:
            if await switch.accept():
                await switch.run(deploy)
    return deploys.find(deploy.name)


def test_only_the_attested_commit_is_deployed_and_not_its_branch(world, tmp_path):
    first = commit(repository := tmp_path / "repository", {"a.txt": "1"}, "Clear \x1b[2J it")
    named = ("main", "--repo", str(repository))
    assert "has not been attested" in refusal(world, "deploy", *named)
    attested = world.run("releases", "attest", *named).stdout
    assert (first in attested, "\x1b" in attested) == (True, False)
    moved = commit(repository, {"a.txt": "2"})
    assert f"'main' is now at {moved[:12]}" in refusal(world, "deploy", *named)
    assert "is not of Human42" in refusal(world, "deploy", first, *named[1:])
    listed = world.command("releases", "list")
    assert [(each["commit"], each["step"]) for each in listed["deploys"]] == [(first, "failed")]
    assert list(world.home.glob("releases/installed/*")) == []
    world.command("releases", "withdraw", first)
    assert "withdrawn" in refusal(world, "deploy", first, *named[1:])


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ('database_url = "postgresql://me@db.example/world"', "cannot roll back"),
        ('temporal_address = "temporal.example:7233"', "cannot roll back"),
        ('[gate]\nhost = "0.0.0.0"', "other hosts"),
        ("[gate]\nlocal_runner = false", "other hosts"),
        ('[[providers]]\nname = "own"\nhosts = ["gpu"]', "other hosts"),
    ],
)
def test_a_world_that_could_not_be_rolled_back_whole_is_refused(world, config, said):
    require_switchable(Settings(), world.folders)
    with pytest.raises(InvalidRequest, match=said):
        require_switchable(settings_of(config, world.folders.config), world.folders)


def test_a_world_of_separate_processes_is_refused(world):
    places = ("url", "localUrl", "temporalAddress", "temporalNamespace", "gateAddress")
    address = dict.fromkeys(places, "x") | {"configuredAt": "2031-01-01T00:00:00Z"}
    (world.home / "deployment.json").write_text(json.dumps(address))
    assert "Compose" in refusal(world, "deploy", "main")


@pytest.mark.parametrize("checks", ["[]", '[" "]'])
def test_the_checks_cannot_be_left_empty(world, checks):
    with pytest.raises(BadConfig, match=r"deploy\.checks"):
        settings_of(f"[deploy]\nchecks = {checks}", world.folders.config)


def test_a_second_deploy_is_refused_and_an_abandoned_one_has_failed(world):
    deploys = Deploys(world.home)
    with deploys.preparing():
        deploys.advance(deploys.begin(COMMIT).name, ("installing",), "waiting")
        assert "Another deploy is under way" in refusal(world, "deploy", "main")
        assert deploys.history().latest.step == "waiting"
    assert deploys.history().latest.step == "failed"
    with deploys.preparing():
        assert deploys.history().latest.step == "failed"


@pytest.mark.usefixtures("bubblewrap")
async def test_checks_run_in_order_on_the_release_and_see_nothing_of_the_world(world, monkeypatch):
    world.folders.secret("provider")
    monkeypatch.setenv("PROVIDER_LOGIN", "hunter2")
    scripted_release(world.home, "one", "echo the release ran")
    (source := Releases(world.home).folder("one") / "source").mkdir()
    looks = f"env; ls {world.home}/*; python"
    installation = Installation(
        source,
        Releases(world.home).environment("one"),
        log := world.home / "checks.log",
        Deploying(checks=[looks, "exit 3", "echo never"]),
        world.folders,
        quiet(),
    )
    assert [run.status for run in await installation.check()] == [0, 3]
    printed = log.read_text()
    assert "the release ran" in printed
    assert [word for word in ("hunter2", "provider.key", "never") if word in printed] == []


async def test_a_healthy_release_becomes_current_with_its_migration(world):
    ended = await switch_to(world.folders, f"{MIGRATES}; {HEALTHY}")
    assert (ended.step, Deploys(world.home).history().current) == ("deployed", ended.name)
    assert data(world) == ["new", "old", "new"]
    assert not (world.folders.deploys / "before").exists()
    with pytest.raises(Conflict, match="this is another"), sole_supervisor(world.folders):
        pass


@pytest.mark.parametrize(
    ("script", "settings", "said"),
    [
        (FAILS, {}, "It is ill."),
        (MIGRATES, {}, "stopped with status 0"),
        (f"{MIGRATES}; {HEALTHY}; exit 9", {}, "stopped with status 9"),
        (f"{MIGRATES}; rm releases/attested/*; {HEALTHY}", {}, "has not been attested"),
        (HANGS, {"probation_seconds": 0.3}, "was not healthy after"),
    ],
    ids=["unhealthy", "silent", "crashes", "unattested-meanwhile", "hangs"],
)
async def test_any_other_release_is_rolled_back(world, script, settings, said):
    ended = await switch_to(world.folders, script, **settings)
    assert (ended.step, Deploys(world.home).history().current) == ("rolled_back", None)
    assert said in ended.reason
    assert data(world) == ["old"] * 3


async def test_the_world_is_not_stopped_for_a_release_that_a_check_changed(world):
    def change(name):
        (Releases(world.home).environment(name) / "left.pth").touch()

    ended = await switch_to(world.folders, MIGRATES, change)
    assert (ended.step, "left.pth" in ended.reason, data(world)) == ("failed", True, ["old"] * 3)


async def test_on_probation_no_command_reaches_the_world_and_ctrl_c_rolls_back(world):
    switching = asyncio.create_task(switch_to(world.folders, HANGS))
    await asyncio.to_thread(eventually, (world.home / "started").exists)
    assert Deploys(world.home).history().latest.step == "probation"
    with pytest.raises(NotRunning, match="closed while a deploy"):
        find_world(world.folders)
    assert "closed while a deploy" in await asyncio.to_thread(refusal, world, "pause")
    switching.cancel()
    with suppress(asyncio.CancelledError):
        await switching
    assert (Deploys(world.home).recorded().latest.step, data(world)) == ("rolled_back", ["old"] * 3)


@pytest.mark.slow
def test_a_probation_whose_supervisor_was_killed_is_rolled_back_by_the_next_start(world):
    program = (
        "import asyncio; from tests.human42.test_deploying import *;"
        "from substrate.settings.folders import Folders;"
        "asyncio.run(switch_to(Folders.from_environment(), HANGS))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program], cwd=CHECKOUT, env=world.environment
    ) as up:
        eventually((world.home / "started").exists)
        up.send_signal(signal.SIGKILL)
    assert (Deploys(world.home).history().latest.step, data(world)) == ("rolled_back", ["new"] * 3)
    # As if an earlier attempt to roll back had been killed too.
    (world.home / "postgres" / "data").unlink()
    with sole_supervisor(world.folders):
        assert data(world) == ["old"] * 3
    assert Deploys(world.home).recorded().latest.step == "rolled_back"


def test_commands_are_handed_to_the_release_and_up_refuses_one_that_is_unfit(world):
    name = deployed(world.home, 'echo "the release got $*"')
    for command in ("up", "status", "a-later-command", "kill"):
        assert world.run(command).stdout == f"the release got -P -m human42 {command}\n"
    assert killed_at(world.folders)
    (planted := Releases(world.home).environment(name) / "planted.pth").touch()
    assert "planted.pth" in refusal(world, "up")
    os.remove(planted)
    assert world.command("releases", "withdraw", COMMIT)["isCurrent"]
    for command in ("up", "status"):
        assert "withdrawn" in refusal(world, command)
    assert world.command("kill")["killed"]
