"""What the owner is shown of a source, and what a webhook's sender is."""

from typing import Final, Literal

from contract.shape import Instant, Shape

# A source's thoughts have this, and then its name, as their sender.
SENDER_PREFIX: Final = "source/"


class SourceView(Shape):
    name: str
    # None for one that is gone from the settings, and still has items waiting.
    kind: str | None
    daily_limit: int
    taken_today: int
    waiting: int
    polled_at: Instant | None = None
    failure: str | None = None


class Delivered(Shape):
    """The same for a repeat, which is not taken twice."""

    status: Literal["accepted"] = "accepted"
