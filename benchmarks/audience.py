"""Many WebSocket clients on raw sockets. They only keep frames, and read them after the clock."""

import json
import selectors
import socket
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, Final, Self

from benchmarks.processes import HOST

# It offers the compression that Chromium does.
_HANDSHAKE: Final = (
    f"GET /v1/live HTTP/1.1\r\nHost: {HOST}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
    "Sec-WebSocket-Extensions: permessage-deflate; client_max_window_bits\r\n\r\n"
).encode()
_TEXT, _PING, _PONG, _FINAL, _COMPRESSED = 0x1, 0x9, 0xA, 0x80, 0x40
_PATIENCE_SECONDS: Final = 60


class Observer:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection((HOST, port), _PATIENCE_SECONDS)
        self.socket.sendall(_HANDSHAKE)
        self.frames: list[bytes] = []
        answer = b""
        while b"\r\n\r\n" not in answer:
            answer += self._received()
        head, _, self._unread = answer.partition(b"\r\n\r\n")
        if not head.startswith(b"HTTP/1.1 101"):
            raise SystemExit(f"An observer was turned away: {head[:40]!r}")
        self.socket.setblocking(False)
        self._split()

    def read(self) -> None:
        self._unread += self._received()
        self._split()

    def _received(self) -> bytes:
        if not (data := self.socket.recv(65_536)):
            raise SystemExit("An observer was dropped.")
        return data

    def _split(self) -> None:
        while bounds := _payload_bounds(self._unread):
            start, end = bounds
            frame, self._unread = self._unread[:end], self._unread[end:]
            if frame[0] == _FINAL | _PING:
                # A client must mask what it sends, and a mask of zeros changes nothing.
                self.socket.send(
                    bytes([_FINAL | _PONG, 0x80 | frame[1], 0, 0, 0, 0]) + frame[start:]
                )
            elif frame[0] & ~_COMPRESSED == _FINAL | _TEXT:
                self.frames.append(frame)
            else:
                raise SystemExit(f"An observer got an unexpected frame: {frame[:40]!r}")


class Audiences(ExitStack):
    """One loop serves every server's observers, so that those that wait still answer pings."""

    def __enter__(self) -> Self:
        self._selector = self.enter_context(selectors.DefaultSelector())
        return self

    def gather(self, port: int, count: int) -> list[Observer]:
        audience = []
        for _ in range(count):
            audience.append(observer := Observer(port))
            self.enter_context(observer.socket)
            self._selector.register(observer.socket, selectors.EVENT_READ, observer.read)
            self.read_until(0)
        return audience

    def read_until(self, moment: float) -> None:
        # A reader asleep on its sockets would charge the server for waking it at each write.
        while True:
            for key, _ in self._selector.select(0):
                read: Callable[[], None] = key.data
                read()
            if (left := moment - time.monotonic()) <= 0:
                return
            time.sleep(min(left, 0.01))

    def wait_for(self, audience: Sequence[Observer], frames: int) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while short := sum(len(each.frames) < frames for each in audience):
            if time.monotonic() > deadline:
                raise SystemExit(f"{short} observers never got all {frames} messages.")
            self.read_until(time.monotonic() + 0.01)


def messages(frames: Sequence[bytes]) -> list[dict[str, Any]]:
    inflater, read = zlib.decompressobj(-zlib.MAX_WBITS), []
    for frame in frames:
        payload = frame[_head_bytes(frame) :]
        if frame[0] & _COMPRESSED:
            payload = inflater.decompress(payload + b"\0\0\xff\xff")
        read.append(json.loads(payload))
    return read


def _head_bytes(data: bytes) -> int:
    return {126: 4, 127: 10}.get(data[1], 2)


def _payload_bounds(data: bytes) -> tuple[int, int] | None:
    """None until the first frame is whole."""
    if len(data) < 2:
        return None
    start = _head_bytes(data)
    end = start + (data[1] if start == 2 else int.from_bytes(data[2:start]))
    return (start, end) if len(data) >= end else None
