"""What a world says about its snapshots and its redactions."""

from typing import Literal

from pydantic import Field

from contract.shape import Instant, Shape
from contract.text import Untrusted

PlaceName = Literal["local", "folder", "s3"]


class CopyView(Shape):
    place: PlaceName
    verified_at: Instant | None = None
    age_seconds: int | None = Field(None, description="Since it was last verified.")
    events: int | None = None


class DrillView(Shape):
    at: Instant
    place: PlaceName
    passed: bool


class RecoveryView(Shape):
    copies: tuple[CopyView, ...] = ()
    drill: DrillView | None = Field(None, description="The latest.")
    spending_unstated_since: Instant | None = Field(
        None, description="After a restore, while paid calls wait for the owner."
    )


class DiskForecast(Shape):
    """For the owner alone. The rate is that of the whole disk, whatever is filling it."""

    free_bytes: int
    measured_hours: int
    # None until there are readings enough.
    growth_bytes_a_day: int | None
    hours_until_full: int | None


class RedactionReach(Shape):
    """What goes with a thought or a decision."""

    id: str
    kind: Literal["thought", "decision"]
    words: Untrusted | None = None
    is_open: bool
    follow_ups: tuple[str, ...] = ()
    texts: int = 0
    daydreams: tuple[str, ...] = ()
    has_patches: bool = False
    # Of its merged patch: the agents that it added, and the other files to which it gave words.
    retired: tuple[str, ...] = ()
    put_back: tuple[str, ...] = ()
    merged_commit: str | None = None
