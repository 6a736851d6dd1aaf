"""In which words a world tells of its snapshots and its redactions."""

from collections.abc import Sequence
from datetime import datetime
from typing import Final

from contract.figures import counted, moment, size
from contract.recovery import CopyView, DiskForecast, DrillView, PlaceName, RedactionReach
from contract.wording.control_wording import span

PLACE: Final[dict[PlaceName, str]] = {
    "local": "on the world's own disk",
    "folder": "in another folder",
    "s3": "in S3",
}
_HOURS_A_YEAR: Final = 24 * 365
NO_COPY: Final = "None has been made yet."
PREDATES_DELETIONS: Final = (
    "An earlier release took this snapshot. Accounts that were deleted and keys that were revoked "
    "under that release, after it was taken, are back."
)
NO_KEY_SAVED: Final = "Nothing is copied to S3 until you have saved the key that encrypts it."
SAVE_THE_KEY: Final = "Run `human42 snapshot --save-key FILE`, and keep that file off this machine."


def copy_state(copy: CopyView) -> str:
    where = PLACE[copy.place]
    if copy.age_seconds is None:
        return f"No verified copy {where} yet."
    return f"{copy.events:,} events {where}, verified {span(copy.age_seconds)} ago."


def drill_state(drill: DrillView) -> str:
    outcome = "was restored" if drill.passed else "could not be restored"
    return f"On {drill.at:%Y-%m-%d} the copy {PLACE[drill.place]} {outcome}."


def disk_state(disk: DiskForecast) -> str:
    free = f"{size(disk.free_bytes)} free"
    if disk.growth_bytes_a_day is None:
        return f"{free}. Its growth will be known after a few hours of running."
    if disk.hours_until_full is None:
        return f"{free}, and not filling."
    left = span(3600 * disk.hours_until_full) if disk.hours_until_full else "less than an hour"
    if disk.hours_until_full >= 2 * _HOURS_A_YEAR:
        left = counted(disk.hours_until_full // _HOURS_A_YEAR, "year")
    return f"{free}. At {size(disk.growth_bytes_a_day)} a day, it will be full in {left}."


def unstated(since: datetime) -> str:
    return (
        f"Paid calls wait until you state what was spent since {since:%Y-%m-%d %H:%M} UTC. "
        "Look it up at your providers, then run: human42 spent DOLLARS"
    )


def lacks_archived(names: Sequence[str]) -> str:
    return f"It lacks the old calls or histories in {', '.join(names)}, lost or damaged."


def what_goes(reach: RedactionReach) -> list[str]:
    said = [
        "The question, its context, all that its seats said, and every recorded call about it."
        if reach.kind == "decision"
        else f"{counted(reach.texts, 'text')}: its words and all that was said after reading them. "
        "So do the recorded calls that quote any."
    ]
    if reach.is_open:
        said.append("It is still open, and goes no further.")
    if reach.daydreams:
        said.append(f"The daydreams that came from it: {', '.join(reach.daydreams)}.")
    if reach.follow_ups:
        said.append(
            f"The decisions that follow it, and share its context: {', '.join(reach.follow_ups)}."
        )
    if reach.has_patches:
        said.append("Its patches, and their commits that were never merged.")
    said += (
        f"The agent {name} is retired, and its words leave every page." for name in reach.retired
    )
    return said + [f"{path} goes back to how it was before the patch." for path in reach.put_back]


def what_stays(reach: RedactionReach, *, purged: bool = False) -> list[str]:
    said = ["Copies that you made with `snapshot --to` or `export` still hold the words."]
    if reach.retired:
        said.append("An agent's name stays in the log.")
    if reach.merged_commit and not purged:
        said.append(
            f"The roster's git history keeps the words, from commit {reach.merged_commit[:12]}, "
            "and so do its snapshots. To purge them, run: "
            f"human42 redact {reach.id} --purge-history"
        )
    if reach.merged_commit:
        said.append("A mirror on a forge keeps them until you delete that repository.")
    return said


def tombstones_known(until: datetime | None, taken_at: datetime) -> str:
    if until:
        return (
            f"Redactions, deleted accounts and revoked keys are known up to {moment(until)}, and "
            "stay so. For any since, restore again with --tombstones and a newer copy."
        )
    return (
        "No record of deletions newer than this snapshot was found. Whatever was redacted, "
        f"deleted or revoked after {moment(taken_at)} is back. If there is a newer copy, restore "
        "again with --tombstones and its folder."
    )
