"""Fan-out: each change is encoded and compressed once, and the same bytes go to every socket."""

import gzip
import json
import secrets
from asyncio import Transport
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Final, Protocol

from websockets.extensions.permessage_deflate import PerMessageDeflate
from websockets.frames import Frame, Opcode

from api.live.fan_out import FanOut

Json = dict[str, Any]

DIFFS_KEPT: Final = 100


class Wire(Protocol):
    """An open WebSocket that takes finished frames."""

    @property
    def window_bits(self) -> int:
        """The compression window that the client agreed to, or 0 for none."""

    def open(self, opening: bytes, diffs_sent: Callable[[], int]) -> Transport:
        """Sends the first frames. From then on, a client that falls too far behind is dropped."""


class Message:
    """One message of the live feed, encoded once for every observer."""

    def __init__(self, **fields: Any) -> None:
        self.text = json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode()
        self._frames: dict[int, bytes] = {}

    def frame(self, window_bits: int) -> bytes:
        if window_bits not in self._frames:
            deflate = [PerMessageDeflate(True, True, 15, window_bits)] if window_bits else []
            frame = Frame(Opcode.TEXT, self.text)
            self._frames[window_bits] = frame.serialize(mask=False, extensions=deflate)
        return self._frames[window_bits]

    @cached_property
    def gzipped(self) -> bytes:
        return gzip.compress(self.text, mtime=0)


class Hub:
    """Sends each frame to every observer of this process."""

    def __init__(self) -> None:
        # Diffs are numbered by each process, so a number means nothing without this.
        self.stream = secrets.token_hex(4)
        self.seq = 0
        self.state: Json = {}
        self._snapshot: Message | None = None
        self._diffs: deque[Message] = deque(maxlen=DIFFS_KEPT)
        self._by_window: defaultdict[int, FanOut] = defaultdict(FanOut)

    @property
    def observers(self) -> int:
        return sum(map(len, self._by_window.values()))

    @property
    def snapshot(self) -> Message:
        if self._snapshot is None:
            self._snapshot = Message(
                type="snapshot", stream=self.stream, seq=self.seq, state=self.state
            )
        return self._snapshot

    def publish(self, state: Json) -> None:
        if not (patch := merge_patch(self.state, state)):
            return
        if erasure_of(state) != erasure_of(self.state):
            self.forget_diffs()
        self.seq, self.state, self._snapshot = self.seq + 1, state, None
        diff = Message(type="diff", seq=self.seq, patch=patch)
        self._diffs.append(diff)
        for window_bits, sockets in self._by_window.items():
            if sockets:
                sockets.write(diff.frame(window_bits))

    def forget_diffs(self) -> None:
        """They may hold words that are gone, which a client could ask for by resuming."""
        self._diffs.clear()

    def since(self, stream: str | None, after: int | None) -> list[Message]:
        """The diffs since `after` if they are still at hand, or else a snapshot."""
        missed = self.seq - after if stream == self.stream and after is not None else -1
        if 0 <= missed <= len(self._diffs):
            return list(self._diffs)[len(self._diffs) - missed :]
        return [self.snapshot]

    @contextmanager
    def serving(self, wire: Wire, stream: str | None, after: int | None) -> Iterator[None]:
        opening = self.since(stream, after)
        frames = b"".join(message.frame(wire.window_bits) for message in opening)
        with self._by_window[wire.window_bits].including(wire.open(frames, lambda: self.seq)):
            yield


def merge_patch(old: Json, new: Json) -> Json:
    """The RFC 7386 patch that turns one into the other."""
    patch: Json = dict.fromkeys(name for name in old if name not in new)
    for name, value in new.items():
        if (before := old.get(name)) != value:
            both_objects = isinstance(before, dict) and isinstance(value, dict)
            patch[name] = merge_patch(old[name], value) if both_objects else value
    return patch


def state_after(state: Json, message: Json) -> Json:
    """What an observer holds once it has that snapshot or diff. `state` is left as it is."""
    whole: Json | None = message.get("state")
    return _patched(state, message["patch"]) if whole is None else whole


def erasure_of(state: Json) -> str:
    erasure: str = state.get("world", {}).get("erasure", "")
    return erasure


def _patched(old: Json, patch: Json) -> Json:
    new = dict(old)
    for name, value in patch.items():
        if value is None:
            new.pop(name, None)
        elif isinstance(value, dict) and isinstance(old.get(name), dict):
            new[name] = _patched(old[name], value)
        else:
            new[name] = value
    return new
