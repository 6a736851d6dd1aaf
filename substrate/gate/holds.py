"""What the gate asks before it hands out work."""

from typing import Protocol


class QueueHolds(Protocol):
    """Tells whether the owner has paused a queue. Each error says why."""

    async def check(self, queue: str) -> None: ...
    async def holding(self, queue: str) -> Exception | None: ...
    async def wait(self, queue: str, seconds: float) -> Exception | None: ...
