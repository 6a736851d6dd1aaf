"""The supervisor's hold on its world, and the record from which its processes are stopped."""

import errno
from contextlib import ExitStack, nullcontext

import psutil

from human42.stack import address, supervisor, world
from human42.stack.address import OpenElsewhere, sole_supervisor
from human42.stack.orphans import is_alive
from human42.stack.supervisor import Service, Supervisor, stop_orphans
from substrate.settings.folders import Folders
from tests.support.brokers import until
from tests.support.store import quiet, scripted_settings


def disk_is_full(*writing):
    raise OSError(errno.ENOSPC, "No space left on device")


async def test_one_that_started_on_a_full_disk_is_recorded_once_there_is_room(
    tmp_path, monkeypatch
):
    folders = Folders(tmp_path, tmp_path)
    monkeypatch.setattr(supervisor, "_UPKEEP_SECONDS", 0.05)
    async with Supervisor(folders, quiet()) as running:
        with monkeypatch.context() as full:
            full.setattr(supervisor, "write_private", disk_is_full)
            await running.start(Service("sleeper", ["sleep", "600"], folders.run))
        (sleeper,) = (each for each in psutil.Process().children() if each.name() == "sleep")
        await until(lambda: any(folders.run.glob("children-*.json")))
        stop_orphans(folders)
        assert not is_alive(sleeper)


async def test_up_waits_for_a_command_that_has_the_stopped_world_open(tmp_path, monkeypatch):
    folders, refusals = Folders(tmp_path, tmp_path), []
    monkeypatch.setattr(world, "started_world", lambda *given: nullcontext("started"))

    with ExitStack() as command:
        command.enter_context(sole_supervisor(folders))

        def refused(home):
            refusals.append(home)
            command.close()
            return OpenElsewhere(home)

        monkeypatch.setattr(address, "OpenElsewhere", refused)
        async with world.running_world(scripted_settings(), folders, quiet()) as started:
            assert (started, refusals) == ("started", [tmp_path])
