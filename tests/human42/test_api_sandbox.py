"""A service in the api's sandbox, under a real supervisor."""

import asyncio
import json
import sys
from contextlib import suppress

import psutil
import pytest

from human42.stack import api_sandbox
from human42.stack.api_sandbox import ApiSandbox, NoSandbox, usable_bubblewrap
from human42.stack.orphans import is_alive
from human42.stack.ports import free_port
from human42.stack.supervisor import Service, Supervisor
from substrate.kill_switch import killed_at
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from tests.support.store import quiet

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has bubblewrap")

_SERVICE = """
import signal, sys, time
from substrate.kill_switch import set_kill_switch
from substrate.settings.folders import Folders
signal.signal(signal.SIGTERM, lambda *_: sys.exit("told to stop"))
set_kill_switch(Folders.from_environment())
print("ready", flush=True)
time.sleep(600)
"""


@pytest.fixture
def folders(tmp_path):
    return Folders(tmp_path, Folders.from_environment().cache)


@pytest.fixture
def settings():
    return Settings(observatory={"port": free_port()})


async def test_signals_reach_the_service_itself_and_nothing_outlives_it(folders, settings):
    sandbox = ApiSandbox(await usable_bubblewrap(settings, folders, quiet()), settings, folders)
    command, variables = [sys.executable, "-c", _SERVICE], {"HUMAN42_HOME": str(folders.home)}
    async with Supervisor(folders, quiet()) as supervisor:

        async def recorded(starts):
            while True:
                (record,) = folders.run.glob("children-*.json")
                ((_, pid, *_),) = json.loads(record.read_text())
                is_ready = supervisor.log_of("api").read_text().count("ready") == starts
                with suppress(psutil.NoSuchProcess):
                    if is_ready and (process := psutil.Process(pid)).cmdline() == command:
                        return [process, *process.parents()[:2]]
                await asyncio.sleep(0.02)

        await supervisor.start(Service("api", command, folders.run, variables, sandbox=sandbox))
        first = await recorded(1)
        assert killed_at(folders)
        first[0].kill()
        second = await recorded(2)
    assert supervisor.log_of("api").read_text() == "ready\nready\ntold to stop\n"
    while any(map(is_alive, first + second)):
        await asyncio.sleep(0.02)


async def test_a_bubblewrap_that_may_not_run_is_named(folders, settings, monkeypatch):
    (refusing := folders.home / "bwrap").write_text(
        "#!/bin/sh\necho 'bwrap: No permissions to create new namespace.' >&2; exit 1"
    )
    refusing.chmod(0o755)

    async def fetched(*_):
        return folders.home

    monkeypatch.setattr(api_sandbox, "fetch_program", fetched)
    monkeypatch.setenv("PATH", str(folders.home))
    with pytest.raises(NoSandbox, match=r"\(bwrap: No permissions to create new namespace\), so"):
        await usable_bubblewrap(settings, folders, quiet())
