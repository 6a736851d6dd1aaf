"""The api's sandbox and the quick `status`, in one world that has keys."""

import json
import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from substrate.settings.folders import write_private
from tests.support.commands import HEAVY, imported_by
from tests.support.load import small_roster
from tests.support.outside import saved
from tests.support.provider import Raw
from tests.support.sources import SIGNING_SECRET, rss, signed
from tests.support.world import World, eventually, scripted_config, section

pytestmark = pytest.mark.slow
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has bubblewrap")

KEY = "not-a-real-key-0123456789"
# Time passes between two commands, and they are started in different ways.
_AGE_OR_PROGRAM = r'verified \d+ \w+ ago|"ageSeconds": \d+|"nextActions": .*'


@pytest.fixture(scope="module")
def world(shared_provider, tmp_path_factory):
    small_roster(home := tmp_path_factory.mktemp("keys"))
    key_file = saved(home, "provider.key", KEY)
    config = f"# The key is {KEY}\n" + scripted_config(shared_provider).replace(
        "concurrency", f'api_key_file = "{key_file}"\nconcurrency'
    )
    hook = {"name": "hook", "kind": "webhook", "secret_file": saved(home, "hook.key", "x" * 32)}
    # One that its owner has put among the api's own.
    unused = {"name": "unused", "base_url": shared_provider.url}
    unused["api_key_file"] = saved(home, "api/misplaced.key", KEY)
    feed = {"name": "feed", "kind": "feed", "url": f"{shared_provider.url}/{KEY}?token={KEY}"}
    shared_provider.pages[f"/v1/{KEY}?token={KEY}"] = Raw(rss())
    config += section("[sources]", hook) + section("[sources]", feed)
    config += section("[providers]", unused)
    world = World(home, config, daydream__enabled=False)
    world.environment["UNDER_ANY_NAME"] = KEY
    with world:
        yield world


def seen_by(process, path):
    return Path(f"/proc/{process.pid}/root{path}")


def words_under(folder):
    words = b""
    for parent, _, names in os.walk(folder):
        for name in names:
            # It may be a socket, or covered, or gone by now.
            with suppress(OSError):
                words += Path(parent, name).read_bytes()
    return words


@on_linux
def test_the_apis_own_view_has_no_key_and_no_other_login(world, shared_provider):
    assert world.ended(world.send("Plant a park"))["status"] == "graduated"
    assert shared_provider.calls[0].headers["Authorization"] == f"Bearer {KEY}"
    api, engine = world.process("api"), world.process("engine")
    assert api.cmdline()[-1] == "workers.api"
    logins = [world.login("broker"), *map(world.folders.secret, ("database", "postgres"))]

    def found_by(process):
        readable = words_under(seen_by(process, world.home / "secrets"))
        readable += words_under(seen_by(process, world.folders.run))
        readable += repr(process.environ()).encode()
        return [secret.encode() in readable for secret in (KEY, *logins)]

    assert found_by(engine) == [True] * 4
    assert found_by(api) == [False] * 4
    home = seen_by(api, world.home)
    assert {path.name for path in home.iterdir()} == {"control", "roster", "run", "secrets"}
    assert {path.name for path in seen_by(api, "/proc").glob("[0-9]*")} == {"1", "2"}
    assert KEY not in repr(api.parent().environ())
    assert "CapEff:\t0000000000000000" in Path(f"/proc/{api.pid}/status").read_text()
    assert [os.access(home / name, os.W_OK) for name in ("roster", "control")] == [False, True]
    assert psutil.disk_usage(str(home)).total == psutil.disk_usage(str(world.home)).total
    checks = {each["name"]: each["result"] for each in world.command("doctor")["checks"]}
    assert checks["sandbox"] == "ok"


def test_a_webhooks_secret_can_be_replaced_while_the_world_runs(world):
    def status():
        return world.http.post("/v1/sources/hook", **signed({"data": {"text": "Hi"}})).status_code

    assert status() == 401
    write_private(world.home / "secrets" / "hook.key", SIGNING_SECRET)
    eventually(lambda: status() == 202)


def test_status_is_the_same_from_up_and_from_the_database_even_with_no_api(world):
    world.command("pause")
    address = world.folders.run / "status.sock"

    def both_ways_agree(*options):
        quick, loaded = imported_by("status", *options, env=world.environment)
        if loaded & {*HEAVY, "typer"}:
            # On a busy machine `up` may answer too late, and the command then does without it.
            return False
        address.rename(aside := address.with_suffix(".aside"))
        try:
            slow = world.run("status", *options).stdout
        finally:
            aside.rename(address)
        assert "paused" in quick
        quick, slow = (re.sub(_AGE_OR_PROGRAM, "", each) for each in (quick, slow))
        return quick == slow

    world.environment["FORCE_COLOR"] = "1"
    with world.frozen("api"):
        eventually(both_ways_agree)
        eventually(lambda: both_ways_agree("--json"))
    del world.environment["FORCE_COLOR"]
    world.command("resume")


@pytest.mark.long
def test_without_a_sandbox_the_world_runs_and_doctor_says_so(tmp_path, provider):
    small_roster(tmp_path)
    world = World(tmp_path, scripted_config(provider))
    # A git that is found only where the api would not see it.
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "git").symlink_to(shutil.which("git"))
    world.environment["PATH"] = str(tmp_path / "bin")
    with world:
        assert "The api has no sandbox" in world.printed
        assert world.get("/healthz")
        printed = json.loads(world.run("doctor", "--json").stdout)
    checks = (printed.get("result") or printed["error"])["checks"]
    (check,) = (each for each in checks if each["name"] == "sandbox")
    assert (check["result"], "could read the providers' keys" in check["message"]) == ("note", True)
