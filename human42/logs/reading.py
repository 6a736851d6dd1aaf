"""Reads the files in `logs/` in the order of time, and follows them as they grow and rotate."""

import fcntl
import heapq
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

from human42.logs.lines import Line, read_lines
from human42.stack.rotation import older_logs, previous_log


class LogReader:
    """Each call of `read` gives the lines that no earlier call gave."""

    def __init__(self, folder: Path, is_wanted: Callable[[str], bool], *, follows: bool) -> None:
        self._folder = folder
        self._is_wanted = is_wanted
        self._follows = follows
        self._logs: dict[str, _Log] = {}

    def read(self) -> Iterator[Line]:
        parts = []
        for name in filter(self._is_wanted, logged_processes(self._folder)):
            if name not in self._logs:
                self._logs[name] = _Log(self._folder / f"{name}.log", self._follows)
            parts += self._logs[name].read()
        return heapq.merge(*parts, key=lambda line: line.at)

    def close(self) -> None:
        for log in self._logs.values():
            log.close()


def logged_processes(folder: Path) -> list[str]:
    return sorted({path.name.partition(".")[0] for path in folder.glob("[!.]*.log")})


class _Log:
    """One process's files. A rotation copies and empties the current one; a start renames it."""

    def __init__(self, path: Path, follows: bool) -> None:
        self._path = path
        self._follows = follows
        self._current: BinaryIO | None = None
        self._read_bytes = 0
        # Held open, so that no later file can be given its inode.
        self._newest_copy: BinaryIO | None = None

    def read(self) -> list[Iterator[Line]]:
        """Each part is in the order of time."""
        parts = []
        if self._current is None:
            if (current := _opened(self._path)) is None:
                return []
            self._current = current
            if previous := _opened(previous_log(self._path)):
                parts.append(self._lines_of(previous))
        # Looked at first, so that what is written just before the renaming is still read.
        successor = _opened(self._path)
        parts += self._read_on(self._current)
        if successor and _is_same(successor, self._current):
            successor.close()
        elif successor:
            self._current.close()
            self._current, self._read_bytes = successor, 0
            parts += self._read_on(successor)
        return parts

    def close(self) -> None:
        for file in filter(None, (self._current, self._newest_copy)):
            file.close()

    def _read_on(self, current: BinaryIO) -> list[Iterator[Line]]:
        # A rotation takes the same lock, so it is never seen half done.
        fcntl.flock(current, fcntl.LOCK_SH)
        try:
            copies = self._new_copies()
            if copies:
                copies[0].seek(self._read_bytes)
            if copies or os.fstat(current.fileno()).st_size < self._read_bytes:
                self._read_bytes = 0
            current.seek(self._read_bytes)
            added = current.read()
        finally:
            fcntl.flock(current, fcntl.LOCK_UN)
        if self._follows:
            # The rest of a line that is being written comes with the next read.
            added = added[: added.rfind(b"\n") + 1]
        self._read_bytes += len(added)
        return [*map(self._lines_of, copies), self._lines(added.split(b"\n"), _written_by(current))]

    def _new_copies(self) -> list[BinaryIO]:
        """Those that rotations have made since the last read, oldest first."""
        known = self._newest_copy
        found = list(filter(None, map(_opened, older_logs(self._path))))
        new = list(takewhile(lambda copy: not (known and _is_same(copy, known)), found))
        for copy in found[len(new) :]:
            copy.close()
        if new:
            self._newest_copy = open(os.dup(new[0].fileno()), "rb")  # noqa: SIM115
            if known:
                known.close()
        return new[::-1]

    def _lines_of(self, file: BinaryIO) -> Iterator[Line]:
        with file:
            yield from self._lines(file, _written_by(file))

    def _lines(self, raw_lines: Iterable[bytes], written_by: datetime) -> Iterator[Line]:
        return read_lines(self._path.stem, raw_lines, written_by)


def _opened(path: Path) -> BinaryIO | None:
    with suppress(FileNotFoundError):
        return path.open("rb")
    return None


def _is_same(one: BinaryIO, other: BinaryIO) -> bool:
    return os.path.sameopenfile(one.fileno(), other.fileno())


def _written_by(file: BinaryIO) -> datetime:
    return datetime.fromtimestamp(os.fstat(file.fileno()).st_mtime, UTC)
