"""What a world says about its snapshots."""

from typing import Literal

from pydantic import Field

from contract.shape import Instant, Shape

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
