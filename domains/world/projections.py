"""The world's numbers, and its incidents. A pause is written with its end, so it expires itself."""

from datetime import datetime, timedelta

from contract import events as e
from domains.committees.tables import assessors
from domains.world.tables import incidents, world
from substrate.db.projections import Changes, LogPosition, changes


@changes.register
def _(event: e.WorldCreated, place: LogPosition) -> Changes:
    yield world.insert().values(created_at=place.at, standing_supply=event.standing_supply)


@changes.register
def _(event: e.WorldConfigured, place: LogPosition) -> Changes:
    yield world.update().values(parameters=event.parameters.wire())


@changes.register
def _(event: e.AssessorCalibrated, place: LogPosition) -> Changes:
    yield (
        assessors.update()
        .where(assessors.c.name == event.assessor)
        .values(norms=event.norms.wire(), calibrated_after=event.ideas_assessed)
    )


@changes.register
def _(event: e.LadderStepped, place: LogPosition) -> Changes:
    yield world.update().values(rung=event.rung)


@changes.register
def _(event: e.DrillCompleted, place: LogPosition) -> Changes:
    yield from ()


def _as_logged(moment: datetime) -> datetime:
    """The log keeps milliseconds, and a rebuild from it must give the same row."""
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


@changes.register
def _(event: e.MindKilled, place: LogPosition) -> Changes:
    yield incidents.insert().values(seq=place.seq, kind="killed", since=_as_logged(event.since))


@changes.register
def _(event: e.MindPaused, place: LogPosition) -> Changes:
    same = (incidents.c.kind == "paused") & (incidents.c.subject == event.queue)
    yield incidents.update().where(same, incidents.c.until > place.at).values(until=place.at)
    yield incidents.insert().values(
        seq=place.seq,
        kind="paused",
        subject=event.queue,
        since=place.at,
        until=_as_logged(event.until),
    )


@changes.register
def _(event: e.MindResumed, place: LogPosition) -> Changes:
    yield incidents.update().where(incidents.c.seq.in_(event.incidents)).values(until=place.at)


@changes.register
def _(event: e.QueuesObserved, place: LogPosition) -> Changes:
    """A priority needs no row: it is read from the log."""
    if not (event.applied and (suggestion := event.suggestion)):
        return
    own = {"kind": "paused", "subject": suggestion.queue, "imposed_by": "observer"}
    if suggestion.action == "pause":
        until = place.at + timedelta(minutes=suggestion.minutes)
        yield incidents.insert().values(seq=place.seq, since=place.at, until=until, **own)
    elif suggestion.action == "resume":
        lasting = incidents.update().filter_by(**own).where(incidents.c.until > place.at)
        yield lasting.values(until=place.at)


@changes.register
def _(event: e.IncidentOpened, place: LogPosition) -> Changes:
    yield incidents.insert().values(
        seq=place.seq, kind=event.kind, subject=event.subject, since=_as_logged(event.since)
    )


@changes.register
def _(event: e.IncidentClosed, place: LogPosition) -> Changes:
    yield incidents.update().where(incidents.c.seq == event.incident).values(until=place.at)


@changes.register
def _(
    event: e.WorkFailed
    | e.OwnerSignedIn
    | e.OwnerSignedOut
    | e.ChannelsTested
    | e.MessageDelivered
    | e.MessageAbandoned,
    place: LogPosition,
) -> Changes:
    yield from ()
