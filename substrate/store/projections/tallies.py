"""The projections that are running sums: money from each call, and fit from each reveal."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from datetime import datetime
from typing import Final

from sqlalchemy import Integer, bindparam, select, text
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.events import CallRecorded, VoteRevealed
from contract.parameters import Caps
from mind.allowance import Draw, still_drawn_micros
from mind.fit import Tally, tally_of
from mind.roster import SHARED_BALLOTS, shared_rows
from substrate.store.tables import fits, seats, thoughts

# Every call runs these while it holds the log's lock, so they do much in few statements.
_DRAWS: Final = text(
    "SELECT parameters ->> 'caps' AS caps, draws.* FROM world LEFT JOIN draws ON true"
)
_SPEND: Final = text("""
    WITH spent AS (
        INSERT INTO spend VALUES (:day, :sub_cap, :role, :provider, :model, 1, :micros)
        ON CONFLICT (day, sub_cap, role, provider, model)
        DO UPDATE SET calls = spend.calls + 1, micros = spend.micros + excluded.micros
    ), charged AS (
        UPDATE thoughts SET cost_micros = cost_micros + :micros WHERE id = :thought AND :paid
    ), billed AS (
        UPDATE decisions SET cost_micros = cost_micros + :micros WHERE id = :decision AND :paid
    )
    INSERT INTO draws SELECT :sub_cap, :drawn, :at WHERE :paid
    ON CONFLICT (sub_cap) DO UPDATE SET micros = excluded.micros, at = excluded.at
""")
_SHARE: Final = text("""
    INSERT INTO pairs SELECT one, other, shared
    FROM jsonb_to_recordset(CAST(:rows AS jsonb)) AS added (one text, other text, shared jsonb)
    ON CONFLICT (one, other) DO UPDATE SET shared = excluded.shared || (pairs.shared - :oldest)
""").bindparams(bindparam("oldest", SHARED_BALLOTS - 1, Integer))


_ADDING: Final = insert(fits)
_FIT: Final = _ADDING.on_conflict_do_update(
    index_elements=["agent", "model"],
    set_={f.name: fits.c[f.name] + _ADDING.excluded[f.name] for f in fields(Tally)},
)


async def count_calls(
    connection: AsyncConnection, calls: Sequence[tuple[CallRecorded, datetime]]
) -> None:
    caps, draws = Caps(), {}
    if any(call.cost_micros for call, _ in calls):
        rows = (await connection.execute(_DRAWS)).all()
        caps = Caps.model_validate_json(rows[0].caps)
        draws = {row.sub_cap: Draw(row.micros, row.at) for row in rows if row.sub_cap}
    spent = []
    for call, at in calls:
        micros = call.cost_micros
        drawn = still_drawn_micros(draws.get(call.sub_cap), caps, call.sub_cap, at) + micros
        if micros:
            draws[call.sub_cap] = Draw(drawn, at)
        # A call belongs to the day on which its cost was reserved.
        day = call.issued_at.date()
        spent.append(
            vars(call)
            | {"day": day, "micros": micros, "paid": micros > 0, "drawn": drawn, "at": at}
        )
    await connection.execute(_SPEND, spent)


async def count_votes(connection: AsyncConnection, reveal: VoteRevealed) -> None:
    """Fit leaves out fallbacks, and questions, where a stance is an answer and not a liking."""
    seated = await connection.execute(
        select(seats, thoughts.c.kind)
        .join(thoughts, thoughts.c.id == seats.c.thought)
        .where(seats.c.tick == reveal.tick, seats.c.thought == reveal.thought)
    )
    seat_of = {seat.agent: seat for seat in seated}
    await _share(
        connection, {v.agent: (v.stance, seat_of[v.agent].score_milli) for v in reveal.votes}
    )
    scores = {(s.agent, s.model): s.score_milli for s in seat_of.values() if s.kind != "question"}
    counted = []
    for vote in reveal.votes:
        if (score := scores.get((vote.agent, vote.model))) is not None:
            others = [other.stance for other in reveal.votes if other is not vote]
            tally = tally_of(score, vote.stance, others)
            counted.append({"agent": vote.agent, "model": vote.model} | asdict(tally))
    if counted:
        await connection.execute(_FIT, counted)


async def _share(connection: AsyncConnection, seated: Mapping[str, tuple[int, int]]) -> None:
    rows = [{"one": a, "other": b, "shared": [row]} for (a, b), row in shared_rows(seated).items()]
    await connection.execute(_SHARE, {"rows": json.dumps(rows)})
