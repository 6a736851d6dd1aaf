"""Lets a command that runs for long clean up when it is told to stop."""

import asyncio
import signal
from typing import Any


def cancel_on_signals(task: asyncio.Task[Any] | None) -> None:
    """Ctrl-C, a termination or a lost terminal cancels it once."""

    def stop() -> None:
        # A second Ctrl-C must not cut the orderly stop short.
        if task and not task.cancelling():
            task.cancel()

    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a hang-up is meant to be ignored.
        if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(each, stop)
