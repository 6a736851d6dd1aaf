"""A limit on how often something is done."""

import time


class Allowance:
    """A token bucket, which starts full."""

    def __init__(self, per_second: float, at_once: float) -> None:
        self.per_second = per_second
        self._at_once = self._left = at_once
        self._counted_at = time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self._left = min(self._at_once, self._left + (now - self._counted_at) * self.per_second)
        self._counted_at = now
        if self._left < 1:
            return False
        self._left -= 1
        return True
