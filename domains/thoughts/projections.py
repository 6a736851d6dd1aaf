"""Thoughts on their way to the pool, and bans."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Executable
from sqlalchemy.dialects.postgresql import insert

from contract import events as e
from domains.committees.tables import assessors
from domains.thoughts.tables import (
    bans,
    close_thought,
    daydreams,
    move_thought,
    thoughts,
    update_thought,
)
from substrate.db.projections import Changes, LogPosition, changes


def _ban(senders: Sequence[str], place: LogPosition, until: datetime | None) -> Executable:
    ban = {"seq": place.seq, "since": place.at, "until": until}
    return (
        insert(bans)
        .values([ban | {"sender": sender} for sender in senders])
        # A ban for good is not shortened by a later one for a day.
        .on_conflict_do_update(index_elements=["sender"], set_=ban, where=bans.c.until.is_not(None))
    )


def _reopened(place: LogPosition) -> dict[str, int | None]:
    return {"opened_seq": place.seq, "closed_seq": None, "closed_at": None, "hastened_seq": None}


@changes.register
def _(event: e.ThoughtInjected, place: LogPosition) -> Changes:
    yield thoughts.insert().values(
        id=event.thought,
        seq=place.seq,
        opened_seq=place.seq,
        changed_seq=place.seq,
        origin=event.origin,
        sender=event.sender,
        text_id=event.text.id,
        stage="moderating",
        kind=event.kind,
        about=event.about,
        received_at=place.at,
    )


@changes.register
def _(event: e.ThoughtJoined, place: LogPosition) -> Changes:
    yield update_thought(event.thought, joined=thoughts.c.joined + 1)


@changes.register
def _(event: e.ThoughtAllowed, place: LogPosition) -> Changes:
    yield move_thought(event.thought, place, "assessing")


@changes.register
def _(event: e.ThoughtRefused, place: LogPosition) -> Changes:
    strike = event.confirmed_by is not None
    yield close_thought(event.thought, place, "refused", prohibited=event.prohibited, strike=strike)


@changes.register
def _(event: e.ThoughtOverturned, place: LogPosition) -> Changes:
    reopened = _reopened(place)
    yield move_thought(event.thought, place, "assessing", prohibited=None, strike=False, **reopened)


@changes.register
def _(event: e.ThoughtWithdrawn, place: LogPosition) -> Changes:
    why = "banned" if event.origin == "owner" else "withdrawn"
    yield close_thought(event.thought, place, "expired", expiry=why)


@changes.register
def _(event: e.VisitorBarred, place: LogPosition) -> Changes:
    yield _ban(event.senders, place, event.until)
    yield thoughts.update().where(thoughts.c.id.in_(event.strikes)).values(strike=False)


@changes.register
def _(event: e.VisitorBanned, place: LogPosition) -> Changes:
    yield _ban(event.senders, place, None)


@changes.register
def _(event: e.VisitorUnbanned, place: LogPosition) -> Changes:
    yield bans.delete().where(bans.c.sender.in_(event.senders))


@changes.register
def _(event: e.ThoughtAssessed, place: LogPosition) -> Changes:
    yield move_thought(
        event.thought,
        place,
        "pooled",
        kind=event.kind,
        form=event.form,
        about=event.about,
        assessor=event.assessor,
        features=event.features,
        pooled_seq=place.seq,
    )
    yield (
        insert(assessors)
        .values(name=event.assessor, assessed=1)
        .on_conflict_do_update(index_elements=["name"], set_={"assessed": assessors.c.assessed + 1})
    )


@changes.register
def _(event: e.IdeaRaised, place: LogPosition) -> Changes:
    reopened = _reopened(place)
    yield move_thought(event.thought, place, "pooled", pooled_seq=place.seq, **reopened)


@changes.register
def _(event: e.DaydreamEnded, place: LogPosition) -> Changes:
    yield daydreams.insert().values(seq=place.seq, at=place.at)
