import os
import subprocess

import pytest

from human42.stack.programs import TEMPORAL, fetch_program
from human42.stack.supervisor import Supervisor
from human42.stack.temporal import start_temporal
from substrate.settings.folders import Folders
from tests.support.store import quiet

NOBODY = 65_534


def is_answered(port, user):
    talk = (
        f'exec 3<>/dev/tcp/127.0.0.1/{port}; printf "GET / HTTP/1.0\\r\\n\\r\\n" >&3; head -c1 <&3'
    )
    return bool(subprocess.run(["bash", "-c", talk], user=user, capture_output=True).stdout)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
async def test_another_user_of_the_machine_reaches_neither_temporal_nor_its_ui(tmp_path):
    folders = Folders(tmp_path, Folders.from_environment().cache)
    async with Supervisor(folders, quiet()) as supervisor:
        programs = await fetch_program(TEMPORAL, folders.cache, quiet())
        temporal = await start_temporal(programs, folders, supervisor, "default")
        if temporal.is_open_to_others:
            pytest.skip("this system has no network namespaces")
        for address in (temporal.address, temporal.ui_url):
            port = address.rpartition(":")[2]
            assert (is_answered(port, 0), is_answered(port, NOBODY)) == (True, False)
