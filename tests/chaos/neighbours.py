"""The programs beside a world that no supervisor restarts: a relay and a server of tools."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2

from human42.stack.ports import free_port
from tests.support.outside import saved
from tests.support.world import HUMAN42, eventually, section

TOOL_KEY = "private-key"
_PATIENCE_SECONDS = 300
# Not imported, since that would turn on every library's logging here.
_TOOL_SERVER = Path(__file__).parents[1] / "support" / "mcp_server.py"


class Neighbour:
    def __init__(self, command):
        self.port, self._command, self._process = free_port(), command, None

    def start(self):
        command = self._command(self.port)
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL)

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    @contextmanager
    def killed(self):
        self.stop()
        yield
        self.start()


def tool_server():
    return Neighbour(lambda port: [sys.executable, _TOOL_SERVER, str(port)])


def tool_config(home, server):
    listed = {
        "name": "outside",
        "url": f"http://127.0.0.1:{server.port}/mcp",
        "token_file": saved(home, "tools.key", TOOL_KEY),
        "allow": ["secret"],
        "timeout_seconds": 5,
    }
    return section("[tools]", listed)


def relay(home, gate_port):
    options = f"--gate=127.0.0.1:{gate_port}", f"--certificate={home / 'edge'}"
    return Neighbour(lambda port: [HUMAN42, "relay", *options, f"--port={port}"])


def start_relay(scene):
    scene.world.command("certs", "issue", "edge", "--duty", "relay", "--to", "edge")
    scene.relay.start()


def audit_relay(scene, events):
    """However often it lost the feed, it ends up with the picture that home has."""

    def picture(port):
        asked = httpx2.get(f"http://127.0.0.1:{port}/v1/snapshot", trust_env=False, timeout=30)
        return asked.raise_for_status().json()["state"]

    eventually(lambda: picture(scene.relay.port) == picture(scene.world.port), _PATIENCE_SECONDS, 1)
    assert scene.diffs[scene.relay.port], "nobody saw anything through the relay"
    return {"diffs through the relay": scene.diffs[scene.relay.port]}
