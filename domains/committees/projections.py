"""What ticks, committees and verdicts change, and the sums of each reveal."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any, Final

from sqlalchemy import Update, select, text
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.events import VoteRevealed
from domains.budget.tables import fits
from domains.changes.projections import open_task
from domains.committees.tables import committees, of_committee, seats, ticks
from domains.thoughts.tables import close_thought, move_thought, thoughts
from mind.fit import Tally, tally_of
from substrate.db.projections import BatchedStatement, Changes, LogPosition, adds_up, changes

_SEAT = text("INSERT INTO seats VALUES (:tick, :thought, :agent, :place, :model, :score_milli)")
_REMARK = text(
    "INSERT INTO remarks VALUES (:seq, :tick, :thought, :agent, :round, :move, :to, :text_id, :at)"
)
_VOTE = text("""
    UPDATE seats SET voted_seq = :seq, voted_at = :at, commitment = :commitment
    WHERE (thought, tick, agent) = (:thought, :tick, :agent)
""")
_ADDING: Final = insert(fits)
_FIT: Final = _ADDING.on_conflict_do_update(
    index_elements=["agent", "model"],
    set_={f.name: fits.c[f.name] + _ADDING.excluded[f.name] for f in fields(Tally)},
)


def _tick(tick: int, **changed: Any) -> Update:
    return ticks.update().where(ticks.c.number == tick).values(changed)


def _committee(event: e.CommitteeEvent, **changed: Any) -> Update:
    mine = of_committee(committees, event.tick, event.thought)
    return committees.update().where(mine).values(changed)


def _details(event: e.CommitteeEvent) -> dict[str, Any]:
    return {name: value for name, value in event.wire().items() if name not in ("tick", "thought")}


@changes.register
def _(event: e.TickOpened, place: LogPosition) -> Changes:
    yield ticks.insert().values(number=event.tick, opened=event.wire(), opened_at=place.at)


@changes.register
def _(event: e.TickTriaged, place: LogPosition) -> Changes:
    yield _tick(event.tick, triaged=True)


@changes.register
def _(event: e.TickCompleted, place: LogPosition) -> Changes:
    yield _tick(event.tick, verdicts=event.verdicts, completed_at=place.at)


@changes.register
def _(event: e.CommitteeSeated, place: LogPosition) -> Changes:
    key = {"tick": event.tick, "thought": event.thought}
    yield move_thought(event.thought, place, "deliberating")
    yield committees.insert().values(
        **key,
        promotion=event.promotion,
        sender=select(thoughts.c.sender).where(thoughts.c.id == event.thought).scalar_subquery(),
        seated_at=place.at,
        attention=event.attention.wire(),
        recalled=list(event.recalled),
    )
    for number, seat in enumerate(event.seats):
        yield BatchedStatement(_SEAT, key | vars(seat) | {"place": number})


@changes.register
def _(event: e.RemarkMade, place: LogPosition) -> Changes:
    said = {"seq": place.seq, "at": place.at, "text_id": event.text and event.text.id}
    yield BatchedStatement(_REMARK, vars(event) | said)


@changes.register
def _(event: e.RemarkMissed | e.BreakerTripped | e.DecisionVoted, place: LogPosition) -> Changes:
    yield from ()


@changes.register
def _(event: e.VoteCast, place: LogPosition) -> Changes:
    yield BatchedStatement(_VOTE, vars(event) | vars(place))


@changes.register
def _(event: e.AgentBlocked, place: LogPosition) -> Changes:
    mine = of_committee(seats, event.tick, event.thought) & (seats.c.agent == event.agent)
    yield seats.update().where(mine).values(blocked=event.reason, blocked_at=place.at)


@changes.register
def _(event: e.VoteRevealed, place: LogPosition) -> Changes:
    yield _committee(event, revealed=_details(event)["votes"], closed_at=place.at)


@changes.register
def _(event: e.BallotVoided, place: LogPosition) -> Changes:
    yield _committee(event, voided=_details(event), closed_at=place.at)


@changes.register
def _(event: e.VerdictReached, place: LogPosition) -> Changes:
    outcome = event.event_type.removeprefix("idea.")
    yield _committee(event, verdict=_details(event) | {"outcome": outcome})
    yield close_thought(event.thought, place, outcome)
    if isinstance(event, e.IdeaGraduated):
        yield open_task(event.thought, place, "screening")


@changes.register
def _(event: e.IdeaReturned, place: LogPosition) -> Changes:
    yield move_thought(event.thought, place, "pooled", eligible_tick=event.eligible_tick)


@changes.register
def _(event: e.IdeaExpired | e.ThoughtDropped, place: LogPosition) -> Changes:
    yield close_thought(event.thought, place, "expired", expiry=event.reason)


@adds_up(VoteRevealed)
async def _count_reveals(
    connection: AsyncConnection, reveals: Sequence[tuple[VoteRevealed, LogPosition]]
) -> None:
    for reveal, _ in reveals:
        await _count_votes(connection, reveal)


async def _count_votes(connection: AsyncConnection, reveal: VoteRevealed) -> None:
    """Fit leaves out fallbacks, and questions, where a stance is an answer and not a liking."""
    seated = await connection.execute(
        select(seats, thoughts.c.kind)
        .join(thoughts, thoughts.c.id == seats.c.thought)
        .where(seats.c.tick == reveal.tick, seats.c.thought == reveal.thought)
    )
    scores = {(s.agent, s.model): s.score_milli for s in seated if s.kind != "question"}
    counted = []
    for vote in reveal.votes:
        if (score := scores.get((vote.agent, vote.model))) is not None:
            others = [other.stance for other in reveal.votes if other is not vote]
            tally = tally_of(score, vote.stance, others)
            counted.append({"agent": vote.agent, "model": vote.model} | asdict(tally))
    if counted:
        await connection.execute(_FIT, counted)
