"""In which words a world tells of its snapshots."""

from datetime import datetime
from typing import Final

from contract.control_wording import span
from contract.recovery import CopyView, DrillView, PlaceName

PLACE: Final[dict[PlaceName, str]] = {
    "local": "on the world's own disk",
    "folder": "in another folder",
    "s3": "in S3",
}
NO_COPY: Final = "None has been made yet."


def copy_state(copy: CopyView) -> str:
    where = PLACE[copy.place]
    if copy.age_seconds is None:
        return f"No verified copy {where} yet."
    return f"{copy.events:,} events {where}, verified {span(copy.age_seconds)} ago."


def drill_state(drill: DrillView) -> str:
    outcome = "was restored" if drill.passed else "could not be restored"
    return f"On {drill.at:%Y-%m-%d} the copy {PLACE[drill.place]} {outcome}."


def unstated(since: datetime) -> str:
    return (
        f"Paid calls wait until you state what was spent since {since:%Y-%m-%d %H:%M} UTC. "
        "Look it up at your providers, then run: human42 spent DOLLARS"
    )
