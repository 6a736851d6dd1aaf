"""The sealed ballot. Casting and closing take the ballot's row lock, and then the log's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import starmap
from typing import Final, Literal

from sqlalchemy import select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import ballot_id, commitment, text_digest
from contract.events import AgentBlocked, BallotVoided, OpenedVote, TextRef, VoteCast, VoteRevealed
from contract.steps import BallotRef, SeatRef
from contract.text import Untrusted
from contract.vocabulary import Failure
from domains.budget.ledger import log_unsealed_calls
from domains.committees.tables import ballots, committees, of_committee, sealed_votes, seats
from mind.ballot import has_quorum, voided_by_outage
from substrate.db.batches import columns_of
from substrate.db.log import Log
from substrate.db.texts import NewText, keep_texts, new_salt

SeatEnd = Literal["voted", "blocked", "late"]


_ENDS: Final = text("""
    SELECT CASE
        WHEN commitment IS NOT NULL THEN 'voted'
        WHEN blocked IS NOT NULL THEN 'blocked'
        WHEN seats.place IS NULL OR committees.closed_at IS NOT NULL OR redacted THEN 'late'
    END
    FROM unnest(CAST(:tick AS integer[]), CAST(:thought AS text[]), CAST(:agent AS text[]))
        WITH ORDINALITY AS asked (tick, thought, agent, place)
    LEFT JOIN seats USING (tick, thought, agent) LEFT JOIN committees USING (tick, thought)
    LEFT JOIN thoughts ON id = thought ORDER BY asked.place
""")
# The update changes nothing, and is there for its lock. One order for all prevents deadlocks.
_LOCK: Final = text("""
    INSERT INTO ballots (tick, thought)
    SELECT DISTINCT * FROM unnest(CAST(:tick AS integer[]), CAST(:thought AS text[])) ORDER BY 1, 2
    ON CONFLICT (tick, thought) DO UPDATE SET closed = ballots.closed WHERE false
""")
_SEAL: Final = text("""
    INSERT INTO sealed_votes VALUES (:tick, :thought, :agent, :model, :stance, :forecast,
        :rationale, :rationale_salt, :quotes, :salt)
""")


@dataclass(frozen=True, repr=False)
class SealedVote:
    model: str
    stance: int
    forecast: int | None
    rationale: Untrusted
    quotes: list[str]
    salt: str = field(default_factory=new_salt)
    rationale_salt: str = field(default_factory=new_salt)


# A seat's vote, or why it has none.
Casting = tuple[SeatRef, SealedVote | Failure]


async def seat_ends(connection: AsyncConnection, asked: Sequence[SeatRef]) -> list[SeatEnd | None]:
    """How each seat's part in its ballot ended, or None if it may still vote."""
    return list(await connection.scalars(_ENDS, columns_of(asked, *SeatRef.model_fields)))


async def cast(connection: AsyncConnection, castings: Sequence[Casting]) -> list[SeatEnd]:
    """Of two attempts by one seat, the first counts."""
    asked = [seat for seat, _ in castings]
    await _lock(connection, asked)
    ends = dict(zip(asked, await seat_ends(connection, asked), strict=True))
    counted: dict[SeatRef, SealedVote | Failure] = {}
    for seat, vote in castings:
        if not ends[seat]:
            counted.setdefault(seat, vote)
    sealed = {seat: vote for seat, vote in counted.items() if isinstance(vote, SealedVote)}
    if sealed:
        rows = [vars(s) | vars(v) | {"rationale": v.rationale.unquoted} for s, v in sealed.items()]
        await connection.execute(_SEAL, rows)
    if counted:
        log = await Log.lock(connection)
        await log.extend(list(starmap(_public, counted.items())), keys=list(map(vote_key, counted)))
    return [ends[seat] or ("voted" if seat in sealed else "blocked") for seat in asked]


async def close(connection: AsyncConnection, ballot: BallotRef) -> bool:
    """Reveals the votes and returns True, or voids the ballot and leaves them sealed for good."""
    tick, thought = ballot.tick, ballot.thought
    await _lock(connection, [ballot])
    its = select(committees).where(of_committee(committees, tick, thought))
    if (committee := (await connection.execute(its)).one()).closed_at:
        return committee.revealed is not None
    await connection.execute(
        ballots.update().where(of_committee(ballots, tick, thought)).values(closed=True)
    )
    await log_unsealed_calls(connection)
    seated = (
        await connection.execute(select(seats).where(of_committee(seats, tick, thought)))
    ).all()
    voters = [
        s.agent for s in sorted((s for s in seated if s.commitment), key=lambda s: s.voted_seq)
    ]
    revealed = has_quorum(len(voters), len(seated))
    event: VoteRevealed | BallotVoided
    if revealed:
        opened = await _unseal(connection, ballot)
        event = VoteRevealed(tick=tick, thought=thought, votes=tuple(opened[a] for a in voters))
    else:
        blocked = [seat.blocked for seat in seated if seat.blocked]
        event = BallotVoided(
            tick=tick,
            thought=thought,
            cast=len(voters),
            seats=len(seated),
            outage=voided_by_outage(len(voters), blocked, len(seated)),
        )
    log = await Log.lock(connection)
    await log.append(event, key=f"ballot/{ballot_id(tick, thought)}")
    return revealed


def vote_key(seat: SeatRef) -> str:
    # One committee per agent per tick, so this also keeps an agent from voting in two.
    return f"vote/{seat.tick}/{seat.agent}"


def _public(seat: SeatRef, vote: SealedVote | Failure) -> VoteCast | AgentBlocked:
    if not isinstance(vote, SealedVote):
        return AgentBlocked(**seat.wire(), reason=vote)
    sealed = commitment(
        ballot=ballot_id(seat.tick, seat.thought),
        agent=seat.agent,
        stance=vote.stance,
        forecast=vote.forecast,
        rationale_digest=text_digest(vote.rationale_salt, vote.rationale),
        salt=vote.salt,
    )
    return VoteCast(**seat.wire(), commitment=sealed)


async def _lock(connection: AsyncConnection, wanted: Sequence[BallotRef]) -> None:
    await connection.execute(_LOCK, columns_of(wanted, "tick", "thought"))


async def _unseal(connection: AsyncConnection, ballot: BallotRef) -> dict[str, OpenedVote]:
    sealed = select(sealed_votes).where(of_committee(sealed_votes, ballot.tick, ballot.thought))
    rows = (await connection.execute(sealed)).all()
    rationales = [
        NewText(Untrusted(r.rationale), "agent", "public", r.thought, r.quotes, r.rationale_salt)
        for r in rows
    ]
    await keep_texts(connection, rationales)
    return {
        row.agent: OpenedVote(
            agent=row.agent,
            model=row.model,
            stance=row.stance,
            forecast=row.forecast,
            salt=row.salt,
            # The words of an erased one are gone, and its commitment was made to their digest.
            rationale=TextRef(id=rationale.id, digest=row.erased_digest or rationale.ref.digest),
        )
        for row, rationale in zip(rows, rationales, strict=True)
    }
