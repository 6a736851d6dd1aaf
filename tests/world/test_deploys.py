"""A running world is given a sound release, and then one that migrates and fails the canary."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import psutil
import pytest

from substrate.git.commands import git_line
from substrate.releases.deploys import Deploys
from tests.support.load import small_roster
from tests.support.releases import CHECKOUT, commit
from tests.support.world import NO_LIMITS, World, eventually, scripted_config

PRICE = '[budget]\nmonthly_usd = "1000"\n'


def working_copy(repository):
    """The files as they are, so that what is tested need not have been committed."""
    listed = git_line(CHECKOUT, "ls-files", "--cached", "--others", "--exclude-standard")
    for name in listed.splitlines():
        if (CHECKOUT / name).is_file() and not name.startswith("tests/"):
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, repository / name)


def migration(revision, after, statement):
    return {
        f"migrations/versions/r{revision}_for_a_test.py": "from alembic import op\n"
        f"revision, down_revision = {revision!r}, {after!r}\n"
        f"def upgrade():\n    op.execute({statement!r})\n"
    }


def schema(world):
    return world.sql("SELECT version_num FROM alembic_version")[0][0]


def spent_micros(world):
    return sum(row["micros"] for row in world.get("/v1/status")["budget"]["spend"])


def deploy_under_traffic(world, *arguments):
    """Returns what the command printed, and each thought that was accepted meanwhile."""
    accepted, told = [], set()
    with ThreadPoolExecutor() as thread:
        deploying = thread.submit(world.run, "deploy", *arguments, "--json", seconds=1200)

        def send_at_each_step():
            latest = Deploys(world.home).history().latest
            if latest and not latest.has_ended and latest.step not in told:
                with suppress(httpx2.TransportError):
                    sent = world.http.post("/v1/thoughts", json={"text": f"Plant {latest}"})
                    assert (
                        latest.step != "probation"
                        or Deploys(world.home).find(latest.name).has_ended
                    )
                    accepted.extend([sent.json()["id"]] if sent.status_code == 202 else [])
                    told.add(latest.step)
            return deploying.done()

        eventually(send_at_each_step, 1200, every=0.25)
    return json.loads(deploying.result().stdout), accepted


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.timeout(2400)
def test_a_sound_release_is_deployed_and_a_broken_one_is_rolled_back(tmp_path, provider):
    small_roster(home := tmp_path / "world")
    working_copy(repository := tmp_path / "repository")
    with World(home, PRICE + scripted_config(provider, price="1"), **NO_LIMITS) as world:
        first = world.send("Put a bench by the pond")
        world.ended(first)
        own_schema = schema(world)
        change = migration("9001", own_schema, "ALTER TABLE thoughts ADD COLUMN sound int")
        sound = commit(repository, change)
        world.command("releases", "attest", "main", "--repo", str(repository))

        printed, accepted = deploy_under_traffic(world, "main", "--repo", str(repository))
        assert printed["ok"], (printed, world.logs())
        (installed,) = home.glob("releases/installed/*")
        up = psutil.Process(world.supervisor.pid)
        for process in (up, world.process("engine")):
            assert process.cmdline()[0] == str(installed / "venv" / "bin" / "python")
        assert (schema(world), world.address.pid) == ("9001", up.pid)
        assert sound[:12] in world.run("status").stdout
        release = world.command("releases", "list")["release"]
        assert [each["status"] for each in release["checks"]] == [0, 0, 0]

        checking = "domains/changes/checking.py"
        source = (repository / checking).read_text()
        assert "hue: 50" in source
        change = migration("9002", "9001", "ALTER TABLE thoughts ADD COLUMN broken int")
        commit(repository, change | {checking: source.replace("hue: 50", "hue: none")})
        world.command("releases", "attest", "main")
        world.configure(deploy__checks='["python -m pip check"]')
        events, spent = world.events(), spent_micros(world)

        printed, more = deploy_under_traffic(world, "main")
        assert printed["error"]["deploy"]["step"] == "rolled_back", (printed, world.logs())
        assert "The canary failed" in printed["error"]["remedy"]
        assert (schema(world), world.address.pid) == ("9001", up.pid)
        assert list(home.glob("releases/installed/*")) == [installed]
        assert world.events()[: len(events)] == events
        assert accepted
        assert more
        for thought in (*accepted, *more):
            assert world.ended(thought)["status"] in ("graduated", "abandoned")
        assert spent_micros(world) > spent > 0
        world.command("verify")
        titles = [each["title"] for each in world.command("messages")["messages"]]
        assert {"A deploy succeeded", "A deploy failed"} <= set(titles)

    # This checkout knows nothing of the sound release's migration.
    left = world.run("releases", "leave", seconds=600)
    assert (left.returncode, "written by a newer Human42" in left.stderr) == (1, True), left.stderr
    world.command("releases", "withdraw", sound)
    # Even the release's own program refuses to start it.
    started = subprocess.run(
        [installed / "venv" / "bin" / "human42", "up", "--port=0"],
        env=world.environment,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert (started.returncode, "withdrawn" in started.stderr) == (1, True), started.stderr

    world.command("releases", "attest", sound)
    with world:
        assert world.process("engine").cmdline()[0].startswith(str(installed))
        # The database is now one that this checkout knows, as if the checkout had been upgraded.
        world.sql("ALTER TABLE thoughts DROP COLUMN sound")
        world.sql(f"UPDATE alembic_version SET version_num = '{own_schema}'")
        world.command("kill")
        assert world.command("releases", "leave", seconds=900)["restarted"]
        assert world.process("engine").cmdline()[0] == sys.executable
        assert world.address.pid == world.supervisor.pid
        assert "killed" in [each["kind"] for each in world.get("/v1/status")["incidents"]]
        assert world.thought(first)["closedAt"]
