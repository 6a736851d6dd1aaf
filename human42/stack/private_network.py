"""Runs a server that has no sign-in in a network of its own, which only this user can reach.

    python -m human42.stack.private_network PORT,PORT COMMAND...

It becomes the command. A child keeps the ports open on the machine's loopback, and passes on each
connection whose other end is this user's. Where Linux's namespaces are not to be had, the command
runs as it is, and `OPEN_TO_OTHERS` is left in its folder.
"""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final, NoReturn, TextIO

OPEN_TO_OTHERS: Final = "open-to-others"
_LOOPBACK: Final = "127.0.0.1"
_NEW_USERS: Final = 0x10000000
_NEW_NETWORK: Final = 0x40000000
_SET_INTERFACE_FLAGS: Final = 0x8914
_INTERFACE_UP: Final = 1
_DIE_WITH_PARENT: Final = 1
_BLOCK_BYTES: Final = 1 << 16
# The kernel's table of sockets can skip a line while it changes.
_LOOKS: Final = 3


def run(ports: Sequence[int], command: Sequence[str]) -> NoReturn:
    ways = (_NEW_NETWORK, _NEW_NETWORK | _NEW_USERS) if sys.platform == "linux" else ()
    Path(OPEN_TO_OTHERS).unlink(missing_ok=True)
    if way := next(filter(_works, ways), None):
        # These stay in the machine's own network when the process leaves it.
        listeners = [socket.create_server((_LOOPBACK, port)) for port in ports]
        tables = [path.open() for path in Path("/proc/self/net").glob("tcp*")]
        _leave_network(way)
        if os.fork() == 0:
            ctypes.CDLL(None).prctl(_DIE_WITH_PARENT, signal.SIGKILL)
            _Forwarder(tables).serve(listeners)
    else:
        Path(OPEN_TO_OTHERS).touch()
    os.execv(command[0], list(command))  # noqa: S606


def _works(way: int) -> bool:
    """Tried in a child, since a process that gets half way cannot go back."""
    if (child := os.fork()) == 0:
        with suppress(OSError):
            _leave_network(way)
            os._exit(0)
        os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def _leave_network(way: int) -> None:
    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None).unshare(way):
        raise PermissionError
    if way & _NEW_USERS:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _INTERFACE_UP))


class _Forwarder:
    """Passes this user's connections from the machine's network into the private one."""

    def __init__(self, tables: Sequence[TextIO]) -> None:
        self._tables = tables
        self._reading = threading.Lock()

    def serve(self, listeners: Sequence[socket.socket]) -> NoReturn:
        for listener in listeners:
            threading.Thread(target=self._accept, args=[listener]).start()
        while True:
            signal.pause()

    def _accept(self, listener: socket.socket) -> None:
        while True:
            with suppress(OSError):
                threading.Thread(target=self._forward, args=[listener.accept()[0]]).start()

    def _forward(self, outer: socket.socket) -> None:
        with suppress(OSError), outer:
            if not any(self._is_ours(outer) for _ in range(_LOOKS)):
                return
            with socket.create_connection(outer.getsockname()) as inner:
                back = threading.Thread(target=_copy_bytes, args=[inner, outer])
                back.start()
                _copy_bytes(outer, inner)
                back.join()

    def _is_ours(self, connection: socket.socket) -> bool:
        ends = connection.getpeername(), connection.getsockname()
        theirs, ours = (
            f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
            for host, port in ends
        )
        with self._reading:
            for table in self._tables:
                table.seek(0)
                for _, local, remote, *_, user, _, inode in (line.split()[:10] for line in table):
                    # A socket that has been closed has no inode, and shows as root's.
                    if local.endswith(theirs) and remote.endswith(ours) and inode != "0":
                        return int(user) in (os.geteuid(), 0)
        return False


def _copy_bytes(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while block := source.recv(_BLOCK_BYTES):
            target.sendall(block)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    run([int(port) for port in sys.argv[1].split(",")], sys.argv[2:])
