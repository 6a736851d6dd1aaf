"""Reads what the tracked signals are computed from."""

from collections import defaultdict

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.events import OpenedVote
from contract.signals import SIGNAL_COMMITTEES, Signal
from domains.committees.tables import committees, remarks, seats
from domains.thoughts.tables import thoughts
from mind.signals import PastCommittee, measure


async def read_signals(
    connection: AsyncConnection, after_tick: int = 0, *, least: int = 1
) -> dict[Signal, int]:
    ended = committees.c.verdict.is_not(None) | committees.c.voided.is_not(None)
    rows = await connection.execute(
        select(committees, thoughts.c.features)
        .join(thoughts, thoughts.c.id == committees.c.thought)
        .where(ended, committees.c.tick > after_tick)
        .order_by(committees.c.promotion.desc())
        .limit(SIGNAL_COMMITTEES)
    )
    sat = {(row.tick, row.thought): row for row in rows}
    if len(sat) < least:
        return {}
    ids = [thought for _, thought in sat]
    scores: defaultdict[tuple[int, str], dict[str, int]] = defaultdict(dict)
    for seat in await connection.execute(select(seats).where(seats.c.thought.in_(ids))):
        scores[seat.tick, seat.thought][seat.agent] = seat.score_milli
    spoke: defaultdict[tuple[int, str], list[bool]] = defaultdict(list)
    for remark in await connection.execute(select(remarks).where(remarks.c.thought.in_(ids))):
        spoke[remark.tick, remark.thought].append(remark.move != "pass")
    return measure(
        [
            PastCommittee(
                row.features,
                scores[key],
                spoke[key],
                [OpenedVote.model_validate(vote) for vote in row.revealed or ()],
                row.verdict and row.verdict["outcome"],
            )
            for key, row in sat.items()
        ]
    )
