"""When a mind counts as having stopped thinking."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from contract.control import Fault
from contract.vocabulary import Hindrance
from contract.wording.control_wording import MODELS


@dataclass(frozen=True)
class Vitals:
    """What the watchdog reads each time that it looks."""

    # When each process that is missing was last seen, if it ever was.
    absent: Mapping[str, datetime | None]
    held: bool
    hindrance: Hindrance | None
    # Both are None between ticks.
    tick: int | None
    progressed_at: datetime | None
    # Since when it has had thinking to do and has finished none. None if it has none to do.
    fruitless_since: datetime | None
    # Every model of a role that a verdict needs is set aside.
    models_down: bool = False
    disk_low: bool = False


@dataclass(frozen=True)
class Limits:
    """How long each kind of fault may last before an incident opens."""

    outage: timedelta
    stall: timedelta
    floor: timedelta


@dataclass(frozen=True)
class Symptom:
    """Something that is wrong. Once it is `proven`, an incident opens."""

    kind: Fault
    subject: str | None
    since: datetime
    # It has lasted, with no excuse, for all of its limit. Otherwise it only keeps an incident open.
    proven: bool


class Watch:
    """Counts only time that it has itself watched, in which the mind was free to think.

    So a restart, a sleeping laptop or the end of a pause opens no incident.
    """

    def __init__(self, limits: Limits, longest_gap: timedelta) -> None:
        self._limits = limits
        self._longest_gap = longest_gap
        self._looked_at: datetime | None = None
        self._excused_at: dict[Fault, datetime] = {}
        self._models_up_at: datetime | None = None

    def look(self, vitals: Vitals, now: datetime) -> list[Symptom]:
        self._excuse(vitals, now)
        limits = self._limits

        def symptom(kind: Fault, subject: str | None, since: datetime, limit: timedelta) -> Symptom:
            excused_at = self._excused_at[kind]
            proven = now - max(since, excused_at) >= limit
            return Symptom(kind, subject, max(since, excused_at), proven)

        found = [
            symptom("outage", process, seen_at or self._excused_at["outage"], limits.outage)
            for process, seen_at in vitals.absent.items()
        ]
        if not vitals.models_down or self._models_up_at is None:
            self._models_up_at = now
        if vitals.models_down:
            found.append(symptom("outage", MODELS, self._models_up_at, limits.outage / 2))
        if vitals.disk_low:
            found.append(Symptom("disk", None, now, proven=True))
        if vitals.progressed_at and now - vitals.progressed_at >= limits.stall:
            found.append(symptom("stall", str(vitals.tick), vitals.progressed_at, limits.stall))
        if vitals.fruitless_since and now - vitals.fruitless_since >= limits.floor:
            cause = vitals.hindrance if vitals.hindrance in ("unreachable", "unstaffed") else None
            found.append(symptom("floor", cause, vitals.fruitless_since, limits.floor))
        return found

    def _excuse(self, vitals: Vitals, now: datetime) -> None:
        earlier, self._looked_at = self._looked_at, now
        unwatched = earlier is None or not timedelta() <= now - earlier <= self._longest_gap
        # One cause makes one incident: a missing process explains all that follows from it.
        explained = unwatched or vitals.held or bool(vitals.absent)
        resting = vitals.fruitless_since is None or vitals.hindrance == "no_budget"
        excuses: dict[Fault, bool] = {
            "outage": unwatched,
            "stall": explained,
            "floor": explained or resting or vitals.models_down,
        }
        self._excused_at |= {kind: now for kind, excused in excuses.items() if excused}


def covered_seconds(spans: Iterable[tuple[datetime, datetime]]) -> int:
    """Time that two spans share counts once."""
    total, reached = timedelta(), None
    for start, end in sorted(spans):
        start = max(start, reached or start)
        if end > start:
            total, reached = total + (end - start), end
    return round(total.total_seconds())
