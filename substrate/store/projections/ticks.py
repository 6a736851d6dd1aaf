"""Ticks, committees and verdicts."""

from typing import Any

from sqlalchemy import Update, select, text

from contract import events as e
from substrate.store import tables as t
from substrate.store.projections.base import (
    Changes,
    OneOfMany,
    Place,
    changes,
    close_thought,
    move_thought,
    of_committee,
)
from substrate.store.projections.tasks import open_task

_SEAT = text("INSERT INTO seats VALUES (:tick, :thought, :agent, :place, :model, :score_milli)")
_REMARK = text(
    "INSERT INTO remarks VALUES (:seq, :tick, :thought, :agent, :round, :move, :to, :text_id, :at)"
)
_VOTE = text("""
    UPDATE seats SET voted_seq = :seq, voted_at = :at, commitment = :commitment
    WHERE (thought, tick, agent) = (:thought, :tick, :agent)
""")


def _tick(tick: int, **changed: Any) -> Update:
    return t.ticks.update().where(t.ticks.c.number == tick).values(changed)


def _committee(event: e.CommitteeEvent, **changed: Any) -> Update:
    mine = of_committee(t.committees, event.tick, event.thought)
    return t.committees.update().where(mine).values(changed)


def _details(event: e.CommitteeEvent) -> dict[str, Any]:
    return {name: value for name, value in event.wire().items() if name not in ("tick", "thought")}


@changes.register
def _(event: e.TickOpened, place: Place) -> Changes:
    yield t.ticks.insert().values(number=event.tick, opened=event.wire(), opened_at=place.at)


@changes.register
def _(event: e.TickTriaged, place: Place) -> Changes:
    yield _tick(event.tick, triaged=True)
    for name, hook in event.hooks.items():
        ran = {"faults": 0, "hooked_tick": event.tick} | (
            {"memory": hook.memory} if hook.memory else {}
        )
        changed = {"faults": t.agents.c.faults + 1} if hook.fault else ran
        yield t.agents.update().where(t.agents.c.name == name).values(changed)


@changes.register
def _(event: e.TickCompleted, place: Place) -> Changes:
    yield _tick(event.tick, verdicts=event.verdicts, completed_at=place.at)


@changes.register
def _(event: e.CommitteeSeated, place: Place) -> Changes:
    key = {"tick": event.tick, "thought": event.thought}
    yield move_thought(event.thought, place, "deliberating")
    yield t.committees.insert().values(
        **key,
        promotion=event.promotion,
        sender=select(t.thoughts.c.sender)
        .where(t.thoughts.c.id == event.thought)
        .scalar_subquery(),
        seated_at=place.at,
        attention=event.attention.wire(),
        recalled=list(event.recalled),
    )
    for number, seat in enumerate(event.seats):
        yield OneOfMany(_SEAT, key | vars(seat) | {"place": number})


@changes.register
def _(event: e.RemarkMade, place: Place) -> Changes:
    said = {"seq": place.seq, "at": place.at, "text_id": event.text and event.text.id}
    yield OneOfMany(_REMARK, vars(event) | said)


@changes.register
def _(event: e.RemarkMissed | e.BreakerTripped | e.DecisionVoted, place: Place) -> Changes:
    yield from ()


@changes.register
def _(event: e.VoteCast, place: Place) -> Changes:
    yield OneOfMany(_VOTE, vars(event) | vars(place))


@changes.register
def _(event: e.AgentBlocked, place: Place) -> Changes:
    mine = of_committee(t.seats, event.tick, event.thought) & (t.seats.c.agent == event.agent)
    yield t.seats.update().where(mine).values(blocked=event.reason, blocked_at=place.at)


@changes.register
def _(event: e.VoteRevealed, place: Place) -> Changes:
    yield _committee(event, revealed=_details(event)["votes"], closed_at=place.at)


@changes.register
def _(event: e.BallotVoided, place: Place) -> Changes:
    yield _committee(event, voided=_details(event), closed_at=place.at)


@changes.register
def _(event: e.VerdictReached, place: Place) -> Changes:
    outcome = event.event_type.removeprefix("idea.")
    yield _committee(event, verdict=_details(event) | {"outcome": outcome})
    yield close_thought(event.thought, place, outcome)
    if isinstance(event, e.IdeaGraduated):
        yield open_task(event.thought, place, "screening")


@changes.register
def _(event: e.IdeaReturned, place: Place) -> Changes:
    yield move_thought(event.thought, place, "pooled", eligible_tick=event.eligible_tick)


@changes.register
def _(event: e.IdeaExpired | e.ThoughtDropped, place: Place) -> Changes:
    yield close_thought(event.thought, place, "expired", expiry=event.reason)
