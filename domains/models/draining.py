"""Lets a broker that is stopping hear out the calls that it has sent, and send no more."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from domains.world.pause_guard import Held
from substrate.draining import is_draining

_in_flight: set[asyncio.Event] = set()


@asynccontextmanager
async def unless_draining() -> AsyncIterator[None]:
    """A call that is cut off is charged its worst case, and another broker pays for it again."""
    if is_draining():
        # The refusal may end an activity, and with it any other call that the activity has sent.
        for call in list(_in_flight):
            await call.wait()
        raise Held("This broker is stopping.")
    _in_flight.add(ended := asyncio.Event())
    try:
        yield
    finally:
        _in_flight.remove(ended)
        ended.set()
