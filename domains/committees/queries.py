"""Reads a tick's committees, and how their ballots ended."""

from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.addresses import page_url
from contract.events import OpenedVote
from contract.steps import Committee
from domains.committees.tables import committees, seats
from domains.roster.tables import pairs
from domains.thoughts.tables import thoughts
from domains.world.queries import read_parameters
from mind.closing import ClosedBallot
from mind.deliberation import sits_in_turn
from mind.roster import SHARED_BALLOTS, Shared


async def read_committees(connection: AsyncConnection, tick: int, site: str) -> list[Committee]:
    rows = await connection.execute(
        select(seats.c.thought, seats.c.agent, seats.c.model)
        .join(
            committees,
            (committees.c.tick == seats.c.tick) & (committees.c.thought == seats.c.thought),
        )
        .where(committees.c.tick == tick)
        .order_by(committees.c.promotion, seats.c.place)
    )
    sitting: dict[str, dict[str, str]] = {}
    for thought, agent, model in rows:
        sitting.setdefault(thought, {})[agent] = model
    models = (await read_parameters(connection)).models if sitting else ()
    return [
        Committee(
            thought=thought,
            agents=tuple(voices),
            page=page_url(site, thought),
            in_turn=sits_in_turn(voices.values(), models),
        )
        for thought, voices in sitting.items()
    ]


async def read_closed_ballots(connection: AsyncConnection, tick: int) -> list[ClosedBallot]:
    sat = await connection.execute(
        select(committees, thoughts.c.kind)
        .join(thoughts, thoughts.c.id == committees.c.thought)
        .where(committees.c.tick == tick)
        .order_by(committees.c.promotion)
    )
    closed = []
    for row in sat.all():
        if row.revealed is None and row.voided is None:
            raise LookupError(f"a ballot of tick {tick} is still open")
        its_own = select(committees).where(committees.c.thought == row.thought)
        ever = (await connection.execute(its_own.order_by(committees.c.tick))).all()
        abandoning = [e.revealed for e in ever if e.verdict and e.verdict["outcome"] == "abandoned"]
        closed.append(
            ClosedBallot(
                row.thought,
                row.kind,
                row.revealed and [OpenedVote.model_validate(vote) for vote in row.revealed],
                [each.voided["outage"] for each in ever if each.voided],
                {vote["agent"]: vote["stance"] for votes in abandoning[-1:] for vote in votes},
            )
        )
    return closed


async def read_shared(connection: AsyncConnection, closed: Sequence[ClosedBallot]) -> Shared:
    """For the pairs that voted together in these ballots, and have shared enough to be judged."""
    shared: dict[tuple[str, str], list[list[int]]] = {}
    for voters in ([vote.agent for vote in each.votes] for each in closed if each.votes):
        rows = await connection.execute(
            select(pairs)
            .where(pairs.c.one.in_(voters), pairs.c.other.in_(voters))
            .where(func.jsonb_array_length(pairs.c.shared) >= SHARED_BALLOTS)
        )
        shared |= {(row.one, row.other): row.shared for row in rows}
    return shared
