"""A seat's remark and its vote, and the closing of the ballot."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from sqlalchemy.ext.asyncio import AsyncConnection

from contract.events import RemarkMade, RemarkMissed
from contract.steps import Acted, BallotRef, BallotResult, SeatRef, Turn
from domains.committees import ballots
from domains.committees.briefs import SeatBrief, read_briefs
from domains.committees.remarks import TakenTurn, TurnEnd, end_turns, turn_ends, turn_key
from domains.models.service import Broker
from substrate.db.batches import Batches
from substrate.db.database import Database
from substrate.db.log import appending
from substrate.db.texts import NewText
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer

Seat = TypeVar("Seat", bound=SeatRef)
End = TypeVar("End")


class SeatSteps:
    """Seats begin together, and often end together, so they read and write in batches."""

    def __init__(self, database: Database, broker: Broker) -> None:
        self._database = database
        self._broker = broker
        self._speakers = Batches[Turn, SeatBrief | TurnEnd](partial(self._brief, turn_ends))
        self._voters = Batches[SeatRef, SeatBrief | ballots.SeatEnd](
            partial(self._brief, ballots.seat_ends)
        )
        self._remarks = Batches(self._end_turns)
        self._votes = Batches(self._cast)

    async def remark(self, turn: Turn) -> Acted:
        if not isinstance(briefed := await self._speakers.add(turn), SeatBrief):
            return Acted(act=briefed)
        brief = briefed.brief
        try:
            _, said = await self._broker.remark(_call_context(turn_key(turn), turn, briefed), brief)
        except NoAnswer as failure:
            taken = TakenTurn(turn, RemarkMissed(**turn.wire(), reason=failure.reason))
        else:
            text = (
                NewText(said.text, "agent", "public", turn.thought, brief.quotes)
                if said.text
                else None
            )
            made = RemarkMade(**turn.wire(), move=said.move, to=said.to, text=text and text.ref)
            taken = TakenTurn(turn, made, text)
        return Acted(act=await self._remarks.add(taken))

    async def vote(self, seat: SeatRef) -> Acted:
        if not isinstance(briefed := await self._voters.add(seat), SeatBrief):
            return Acted(act=briefed)
        brief = briefed.brief
        try:
            model, vote = await self._broker.vote(
                _call_context(ballots.vote_key(seat), seat, briefed), brief
            )
        except NoAnswer as failure:
            return Acted(act=await self._votes.add((seat, failure.reason)))
        sealed = ballots.SealedVote(model, vote.stance, vote.forecast, vote.rationale, brief.quotes)
        return Acted(act=await self._votes.add((seat, sealed)))

    async def miss_turn(self, turn: Turn) -> Acted:
        missed = RemarkMissed(**turn.wire(), reason="fault")
        return Acted(act=await self._remarks.add(TakenTurn(turn, missed)))

    async def miss_vote(self, seat: SeatRef) -> Acted:
        return Acted(act=await self._votes.add((seat, "fault")))

    async def close_ballot(self, ballot: BallotRef) -> BallotResult:
        async with self._database.transaction() as connection:
            return BallotResult(revealed=await ballots.close(connection, ballot))

    async def _brief(
        self,
        read_ends: Callable[[AsyncConnection, Sequence[Seat]], Awaitable[list[End | None]]],
        seats: Sequence[Seat],
    ) -> list[SeatBrief | End]:
        """For each, its brief, or how its act has already ended."""
        async with self._database.snapshot() as connection:
            ends = await read_ends(connection, seats)
            due = [seat for seat, end in zip(seats, ends, strict=True) if end is None]
            briefs = iter(await read_briefs(connection, due) if due else ())
        return [end or next(briefs) for end in ends]

    async def _end_turns(self, taken: Sequence[TakenTurn]) -> list[TurnEnd]:
        async with appending(self._database) as log:
            return await end_turns(log, taken)

    async def _cast(self, castings: Sequence[ballots.Casting]) -> list[ballots.SeatEnd]:
        async with self._database.transaction() as connection:
            return await ballots.cast(connection, castings)


def _call_context(key: str, seat: SeatRef, briefed: SeatBrief) -> CallContext:
    return CallContext(
        key,
        "agent",
        "cognition",
        briefed.brief.quotes,
        seat.thought,
        seat.tick,
        seat.agent,
        funding="begun" if briefed.paid_for else "free_only",
        sealed=key == ballots.vote_key(seat),
    )
