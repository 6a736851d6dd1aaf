"""Many HTTP clients on raw sockets, each with its own connection and its own slot in the second."""

import re
import selectors
import socket
import struct
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Final

from api.live.serving import SNAPSHOT_PATH
from benchmarks.processes import HOST

# With no ETag, so that every answer is a whole snapshot, as it is while the mind is busy.
_REQUEST: Final = (
    f"GET {SNAPSHOT_PATH} HTTP/1.1\r\nHost: {HOST}\r\nAccept-Encoding: gzip\r\n\r\n"
).encode()
_LENGTH: Final = re.compile(rb"content-length: (\d+)")
_ETAG: Final = re.compile(rb"etag: (\S+)")
_JOINING_SECONDS: Final = 3
_PATIENCE_SECONDS: Final = 20
# A reset leaves no port in TIME_WAIT, of which a few rounds would use up all.
_RESET_ON_CLOSE: Final = struct.pack("ii", 1, 0)


@dataclass
class Tally:
    waits: list[float] = field(default_factory=list)
    received_bytes: int = 0
    etags: set[bytes] = field(default_factory=set)
    failures: Counter[str] = field(default_factory=Counter)


@dataclass(slots=True)
class _Poller:
    socket: socket.socket
    asked_at: float | None = None
    head: bytes = b""
    missing_bytes: int | None = None


class Pollers:
    def __init__(self, port: int, count: int) -> None:
        self._port = port
        self._count = count
        self._selector = selectors.DefaultSelector()
        self._pollers: list[_Poller] = []
        self._buffer = bytearray(2**18)
        self._tally = Tally()

    def join(self) -> Tally:
        """They arrive over a few seconds, each polling as soon as it is connected."""
        return self._run(_JOINING_SECONDS, joining=True)

    def poll(self, seconds: int) -> Tally:
        return self._run(seconds, joining=False)

    def close(self) -> None:
        for poller in self._pollers:
            poller.socket.close()
        self._selector.close()

    def _run(self, seconds: int, *, joining: bool) -> Tally:
        """One that still waits for an answer lets its turn pass, as the page does."""
        self._tally, began, turn = Tally(), time.monotonic(), 0
        while turn < seconds * self._count:
            due = min(int((time.monotonic() - began) * self._count), seconds * self._count)
            # A few at a time, so that answers are still read when turns are overdue.
            for each in range(turn, turn := min(due, turn + 200)):
                if joining and len(self._pollers) * seconds <= each:
                    self._ask(self._connect())
                if each % self._count < len(self._pollers):
                    self._ask(self._pollers[each % self._count])
            self._read(pause=turn == due)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while waiting := sum(poller.asked_at is not None for poller in self._pollers):
            if time.monotonic() > deadline:
                self._tally.failures["never answered"] += waiting
                break
            self._read(pause=True)
        return self._tally

    def _connect(self) -> _Poller:
        poller = _Poller(socket.create_connection((HOST, self._port), _PATIENCE_SECONDS))
        poller.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        poller.socket.setblocking(False)
        self._selector.register(poller.socket, selectors.EVENT_READ, poller)
        self._pollers.append(poller)
        return poller

    def _ask(self, poller: _Poller) -> None:
        if poller.asked_at is None and poller.socket.fileno() >= 0:
            poller.asked_at = time.monotonic()
            try:
                poller.socket.send(_REQUEST)
            except ConnectionError:
                self._lose(poller)

    def _read(self, *, pause: bool) -> None:
        if pause:
            # A reader asleep on its sockets would charge the server for waking it at each write.
            time.sleep(0.002)
        for key, _ in self._selector.select(0):
            try:
                size = key.data.socket.recv_into(self._buffer)
            except ConnectionError:
                size = 0
            if size:
                self._take(key.data, size)
            else:
                self._lose(key.data)

    def _take(self, poller: _Poller, size: int) -> None:
        self._tally.received_bytes += size
        if poller.missing_bytes is None:
            poller.head, ended, body = (poller.head + self._buffer[:size]).partition(b"\r\n\r\n")
            if not ended:
                return
            poller.missing_bytes, size = int(_LENGTH.search(poller.head)[1]), len(body)
        poller.missing_bytes -= size
        if poller.missing_bytes == 0:
            if poller.head.startswith(b"HTTP/1.1 200"):
                self._tally.waits.append(time.monotonic() - poller.asked_at)
                self._tally.etags.update(_ETAG.findall(poller.head))
            else:
                self._tally.failures[poller.head[:12].decode()] += 1
            poller.asked_at, poller.head, poller.missing_bytes = None, b"", None

    def _lose(self, poller: _Poller) -> None:
        self._tally.failures["connection closed"] += 1
        self._selector.unregister(poller.socket)
        poller.socket.close()
        poller.asked_at = None
