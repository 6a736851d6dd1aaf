"""Keeps a job's output within its limit."""

from typing import Final

_GAP: Final = b"\n[... left out ...]\n"


class BoundedOutput:
    """Keeps the beginning and, since that is where a command says why it failed, the end."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._kept = b""

    def add(self, more: bytes) -> None:
        self._kept += more
        if len(self._kept) > self._max_bytes:
            head = self._max_bytes // 4
            gap = _GAP if head > len(_GAP) else b""
            tail = self._max_bytes - head - len(gap)
            self._kept = self._kept[:head] + gap + self._kept[len(self._kept) - tail :]

    @property
    def text(self) -> str:
        return self._kept.decode(errors="replace")
