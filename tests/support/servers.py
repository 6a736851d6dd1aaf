"""Runs a real server from the system's packages for as long as a test needs it."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import pytest

from tests.support.world import eventually


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or pytest.skip(f"{name} is not on the PATH")


def accepts(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def serving(command, port, log):
    with log.open("a") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:
        try:
            eventually(lambda: server.poll() is not None or accepts(port), every=0.02)
            assert server.poll() is None, log.read_text()
            yield server
        finally:
            server.terminate()
