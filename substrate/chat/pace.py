"""Spaces messages out, as a platform asks."""

import asyncio
import time
from typing import Final

# Telegram and Slack both allow a short burst, so the first few answers are not delayed.
_BURST: Final = 3


class Pace:
    def __init__(self) -> None:
        self._free_at: dict[str, float] = {}

    async def wait(self, room: str, seconds_apart: float) -> None:
        at = time.monotonic()
        self._free_at = {name: free for name, free in self._free_at.items() if free > at}
        self._free_at[room] = self._free_at.get(room, at) + seconds_apart
        await asyncio.sleep(self._free_at[room] - at - _BURST * seconds_apart)
