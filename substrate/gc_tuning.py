"""Keeps Python's cycle collector from sifting through what the libraries' imports leave."""

import atexit
import gc
from typing import Final

_ALLOCATIONS_WHILE_STARTING: Final = 100_000
_ALLOCATIONS_WHILE_SERVING: Final = 25_000


def collect_seldom() -> None:
    """Call it before those imports. Collecting during them and at exit adds half to their cost."""
    gc.set_threshold(_ALLOCATIONS_WHILE_STARTING)
    atexit.register(gc.freeze)


def collect_steadily() -> None:
    """Call it after them, in a process that stays.

    An ended workflow is a cycle, and is old by the time it ends. By default the oldest objects are
    looked at once in over a hundred collections, which at this pace is days apart.
    """
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_WHILE_SERVING, 0, 0)
