import os
import subprocess

import pytest

from tests.support.temporal_server import temporal_server

NOBODY = 65_534


def is_answered(port, user):
    talk = (
        f'exec 3<>/dev/tcp/127.0.0.1/{port}; printf "GET / HTTP/1.0\\r\\n\\r\\n" >&3; head -c1 <&3'
    )
    return bool(subprocess.run(["bash", "-c", talk], user=user, capture_output=True).stdout)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
async def test_another_user_of_the_machine_reaches_neither_temporal_nor_its_ui(tmp_path):
    async with temporal_server(tmp_path) as temporal:
        if temporal.is_open_to_others:
            pytest.skip("this system has no network namespaces")
        for address in (temporal.address, temporal.ui_url):
            port = address.rpartition(":")[2]
            assert (is_answered(port, 0), is_answered(port, NOBODY)) == (True, False)
