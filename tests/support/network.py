"""Three hosts in network namespaces of the test's own, the other two wired only to the engine's."""

import ctypes
import os
import secrets
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

_SUBNETS = {"runner": "10.42.1", "inference": "10.42.2"}
_CLONE_NEWNET = 0x40000000


class Network:
    def __init__(self):
        self._prefix = f"human42-{secrets.token_hex(4)}-"

    def engine_seen_from(self, host):
        return f"{_SUBNETS[host]}.1" if host in _SUBNETS else "127.0.0.1"

    def at(self, host):
        """Sockets, threads and processes that this thread makes meanwhile stay on that host."""
        return in_network(self._file(host))

    @contextmanager
    def cut_off(self, host):
        self.ip("engine", "link", "set", host, "down")
        try:
            yield
        finally:
            self.ip("engine", "link", "set", host, "up")

    def ip(self, host, *words):
        _ip("-n", self._prefix + host, *words)

    def build(self, stack):
        for host in ("engine", *_SUBNETS):
            _ip("netns", "add", self._prefix + host)
            stack.callback(_ip, "netns", "delete", self._prefix + host)
            self.ip(host, "link", "set", "lo", "up")
        for host, subnet in _SUBNETS.items():
            peer = ("peer", "name", "engine", "netns", self._prefix + host)
            self.ip("engine", "link", "add", "name", host, "type", "veth", *peer)
            for here, link, number in (("engine", host, 1), (host, "engine", 2)):
                self.ip(here, "address", "add", f"{subnet}.{number}/30", "dev", link)
                self.ip(here, "link", "set", link, "up")

    def _file(self, host):
        return f"/var/run/netns/{self._prefix}{host}"


@contextmanager
def three_hosts():
    with ExitStack() as stack:
        try:
            (network := Network()).build(stack)
        except (FileNotFoundError, subprocess.CalledProcessError) as error:
            said = getattr(error, "stderr", None) or error
            pytest.skip(f"network namespaces need Linux, iproute2 and root: {said}")
        yield network


@contextmanager
def in_network(namespace_file):
    with open("/proc/thread-self/ns/net") as own, open(namespace_file) as theirs:
        _enter(theirs)
        try:
            yield
        finally:
            _enter(own)


def _ip(*words):
    subprocess.run(["ip", *words], check=True, capture_output=True, text=True)


def _enter(namespace):
    # os.setns came with Python 3.12.
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
