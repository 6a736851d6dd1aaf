"""Stops the children of a supervisor that was killed.

Run as a program, it waits for its supervisor's pipe to close and then stops them, so that a world
never goes on thinking, or spending, with nobody watching it.
"""

import json
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

import psutil

STOP_GRACE_SECONDS: Final = 10
# A process's start time is derived from the wall clock, which may have been adjusted since.
_START_TOLERANCE_SECONDS: Final = 2


class Child(NamedTuple):
    """A supervised process, as the supervisor's record file lists it."""

    name: str
    pid: int
    started: float
    stop_signal: int


def stop_recorded_children(record: Path) -> None:
    try:
        children = [Child(*each) for each in json.loads(record.read_bytes())]
    except FileNotFoundError:
        return
    stopping = []
    for child in reversed(children):
        with suppress(psutil.Error):
            process = psutil.Process(child.pid)
            if abs(process.create_time() - child.started) < _START_TOLERANCE_SECONDS:
                stopping += [process, *process.children(recursive=True)]
                process.send_signal(child.stop_signal)
    wait_or_kill(stopping)
    record.unlink(missing_ok=True)


def wait_or_kill(processes: list[psutil.Process]) -> None:
    deadline = time.monotonic() + STOP_GRACE_SECONDS
    while processes := [process for process in processes if is_alive(process)]:
        if time.monotonic() > deadline:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(signal.SIGKILL)
        time.sleep(0.05)


def is_alive(process: psutil.Process) -> bool:
    # In a container with no init, nobody reaps an orphan.
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


if __name__ == "__main__":
    sys.stdin.read()
    stop_recorded_children(Path(sys.argv[1]))
