"""Opens an incident when the mind stops thinking, and closes it when the mind carries on."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Final

from contract.control import IncidentView
from contract.events import IncidentClosed, IncidentOpened, Payload
from contract.recovery import DiskForecast
from contract.wording.control_wording import DATABASE, FORECAST
from domains.operations.disk_forecast import read_disk_forecast
from domains.operations.vitals import read_vitals
from domains.world.queries import list_incidents, open_incidents
from domains.world.service import record_switch
from mind.watchdog import Limits, Symptom, Watch
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.db.log import appending, now
from substrate.disk import is_full, is_nearly_full
from substrate.kill_switch import killed_at
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings

# A look may be this late before the time since the last one counts as unwatched.
_SLACK: Final = timedelta(seconds=30)
_HOURS_A_DAY: Final = 24


class Watchdog:
    """The engine and the broker each keep one, so that each notices the loss of the other."""

    def __init__(self, database: Database, settings: Settings, folders: Folders) -> None:
        self._database = database
        self._daydream = settings.daydream
        self._folders = folders
        given = settings.watchdog
        self._watch = Watch(
            Limits(
                outage=timedelta(seconds=given.outage_seconds),
                stall=timedelta(seconds=given.stall_seconds),
                floor=timedelta(seconds=given.floor_seconds),
            ),
            longest_gap=timedelta(seconds=given.look_seconds) + _SLACK,
        )
        self._disk_warning_mb = given.disk_warning_mb
        self._disk_warning_hours = given.disk_warning_days * _HOURS_A_DAY
        self._database_limit = timedelta(seconds=given.outage_seconds / 4)
        # No incident can be logged while the database is out, so its start is kept here.
        self._database_out_since: datetime | None = None

    async def watch(self) -> None:
        began, clock = now(), time.monotonic()
        try:
            await self._look()
            if is_full(self._folders):
                raise DatabaseUnavailable("has no room to write")
            # By a clock that stops while the machine sleeps.
            waited = timedelta(seconds=time.monotonic() - clock)
            if since := self._database_out_since or (waited >= self._database_limit and began):
                await self._log_database_outage(since)
        except DatabaseUnavailable:
            self._database_out_since = self._database_out_since or began
            raise
        self._database_out_since = None

    async def _log_database_outage(self, since: datetime) -> None:
        if now() - since < self._database_limit:
            return
        async with appending(self._database) as log:
            # The other watchdog has seen the same.
            logged = (await list_incidents(log.connection, since, now())).incidents
            if all(each.subject != DATABASE for each in logged):
                outage = {"kind": "outage", "subject": DATABASE, "since": since}
                await log.append(IncidentOpened(**outage))
                await log.append(IncidentClosed(**outage, incident=log.seq))

    async def _look(self) -> None:
        async with self._database.snapshot() as connection:
            vitals = await read_vitals(connection, self._daydream)
            seen = await open_incidents(connection)
            disk = await read_disk_forecast(connection)
        vitals = replace(vitals, disk_low=is_nearly_full(self._folders, self._disk_warning_mb))
        changes = _changes(self._watch.look(vitals, now()) + self._filling(disk), seen)
        unlogged = killed_at(self._folders) and all(each.kind != "killed" for each in seen)
        if changes or unlogged:
            async with appending(self._database) as log:
                # Otherwise the other watchdog got there first, and these findings are stale.
                if changes and await open_incidents(log.connection) == seen:
                    await log.extend(changes)
                await record_switch(log, self._folders)

    def _filling(self, disk: DiskForecast | None) -> list[Symptom]:
        """Less than a day's readings open no incident, and it stays open up to twice the limit."""
        if disk is None or disk.hours_until_full is None:
            return []
        if disk.hours_until_full >= 2 * self._disk_warning_hours:
            return []
        is_near = disk.hours_until_full < self._disk_warning_hours
        return [Symptom("disk", FORECAST, now(), is_near and disk.measured_hours > _HOURS_A_DAY)]


def _changes(symptoms: Sequence[Symptom], incidents: Sequence[IncidentView]) -> list[Payload]:
    def same(symptom: Symptom, incident: IncidentView) -> bool:
        # The cause of a floor may change while it lasts.
        alike = symptom.kind == "floor" or symptom.subject == incident.subject
        return symptom.kind == incident.kind and alike

    changes: list[Payload] = []
    for each in incidents:
        if each.kind == "killed" or each.kind == "paused":
            continue
        if not any(same(symptom, each) for symptom in symptoms):
            changes.append(
                IncidentClosed(
                    incident=each.id, kind=each.kind, subject=each.subject, since=each.since
                )
            )
    return changes + [
        IncidentOpened(kind=symptom.kind, subject=symptom.subject, since=symptom.since)
        for symptom in symptoms
        if symptom.proven and not any(same(symptom, each) for each in incidents)
    ]
