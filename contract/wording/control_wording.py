"""The substrate's fixed words about holds and incidents."""

from collections.abc import Sequence
from datetime import datetime
from typing import Final

from contract.control import IncidentKind, IncidentList, IncidentView, Queue
from contract.figures import counted, moment

KIND: Final[dict[IncidentKind, str]] = {
    "killed": "Stopped",
    "paused": "Paused",
    "outage": "Outage",
    "stall": "Stall",
    "floor": "No verdicts",
    "disk": "Low disk",
}

# Subjects of an outage that are not processes.
MODELS: Final = "models"
DATABASE: Final = "database"
# The subject of a disk that still has room, but not for long.
FORECAST: Final = "forecast"

QUEUE: Final[dict[Queue, str]] = {
    "engine": "ticks and their rules",
    "broker": "every model call",
    "broker-intake": "intake, and tasks' calls",
    "runner": "hooks and checks",
}

DAY: Final = {
    "unborn": "before the mind was made",
    "well": "no incident",
    "held": "held",
    "faulty": "a fault",
}

_FLOOR_CAUSE: Final[dict[str | None, str]] = {
    "unreachable": " It could not reach its models.",
    "unstaffed": " It had no model for a step.",
}


def what_happened(kind: IncidentKind, subject: str | None) -> str:
    match kind:
        case "killed":
            return "The owner stopped the mind."
        case "paused":
            return f"The owner paused the {f'{subject} queue' if subject else 'mind'}."
        case "outage" if subject == MODELS:
            return "The mind could not reach its models."
        case "outage" if subject == DATABASE:
            return "The database did not answer, or had no room to write."
        case "disk" if subject == FORECAST:
            return "At the rate of the last few days, the world's disk will soon be full."
        case "disk":
            return "The world's disk is nearly full."
        case "outage":
            return f"The {subject} stopped working, or lost its way to Temporal."
        case "stall":
            return f"Tick {subject} stopped making progress."
        case "floor":
            cause = _FLOOR_CAUSE.get(subject, "")
            return f"The mind had thinking to do, and reached no verdict.{cause}"


def not_running(process: str) -> str:
    return f"The {process} is not running."


def no_model_for(roles: Sequence[str]) -> str:
    return f"The mind has no model for these roles: {', '.join(roles)}."


def cannot_reach(roles: Sequence[str]) -> str:
    return f"The mind cannot reach its models for these roles: {', '.join(roles)}."


def described(incident: IncidentView) -> str:
    if incident.imposed_by:
        return f"The {incident.imposed_by} paused the {incident.subject} queue."
    return what_happened(incident.kind, incident.subject)


def state(incident: IncidentView) -> str:
    told = described(incident)
    if not incident.open and incident.until:
        return f"{told} It lasted {lasting(incident.since, incident.until)}."
    if incident.until:
        return f"{told} That ends on {moment(incident.until)}."
    return f"{told} It has been so since {moment(incident.since)}."


def record(listed: IncidentList) -> str:
    faults = sum(each.kind not in ("killed", "paused") for each in listed.incidents)
    faulty = f"{counted(faults, 'fault')}, open for {span(listed.faulty_seconds)} in all."
    observer = " or the observer" if any(each.imposed_by for each in listed.incidents) else ""
    held = f" Held by the owner{observer} for {span(listed.held_seconds)}."
    return (faulty if faults else "No faults.") + (held if listed.held_seconds else "")


def lasting(since: datetime, until: datetime) -> str:
    return span(round((until - since).total_seconds()))


def span(seconds: int) -> str:
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return counted(max(seconds, 0), "second")
