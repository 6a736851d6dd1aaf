"""Ends seats' turns in a conversation, each one once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Literal

from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.events import RemarkMade, RemarkMissed
from contract.steps import Turn
from domains.committees.paid_remarks import relay_paid_remarks
from substrate.db.batches import columns_of
from substrate.db.log import Log
from substrate.db.texts import NewText, keep_texts

TurnEnd = Literal["spoke", "passed", "blocked", "late"]

_ENDS: Final = text("""
    SELECT CASE
        WHEN move = 'pass' THEN 'passed'
        WHEN move IS NOT NULL THEN 'spoke'
        WHEN (SELECT true FROM events WHERE key = turn.key) THEN 'blocked'
        WHEN seats.place IS NULL OR committees.closed_at IS NOT NULL OR redacted THEN 'late'
    END
    FROM unnest(
        CAST(:tick AS integer[]), CAST(:thought AS text[]), CAST(:agent AS text[]),
        CAST(:round AS integer[]), CAST(:key AS text[])
    ) WITH ORDINALITY AS turn (tick, thought, agent, round, key, place)
    LEFT JOIN seats USING (tick, thought, agent) LEFT JOIN committees USING (tick, thought)
    LEFT JOIN remarks USING (tick, thought, agent, round) LEFT JOIN thoughts ON id = thought
    ORDER BY turn.place
""")


@dataclass(frozen=True, repr=False)
class TakenTurn:
    turn: Turn
    event: RemarkMade | RemarkMissed
    text: NewText | None = None

    @property
    def end(self) -> TurnEnd:
        if isinstance(self.event, RemarkMissed):
            return "blocked"
        return "spoke" if self.text else "passed"


def turn_key(turn: Turn) -> str:
    return f"remark/{turn.tick}/{turn.round}/{turn.agent}"


async def turn_ends(connection: AsyncConnection, turns: Sequence[Turn]) -> list[TurnEnd | None]:
    """How each ended, or None if its seat may still speak."""
    wanted = columns_of(turns, *Turn.model_fields) | {"key": list(map(turn_key, turns))}
    return list(await connection.scalars(_ENDS, wanted))


async def end_turns(log: Log, taken: Sequence[TakenTurn]) -> list[TurnEnd]:
    """Of two attempts at one turn, the first counts."""
    turns = [each.turn for each in taken]
    ends = dict(zip(turns, await turn_ends(log.connection, turns), strict=True))
    counted: dict[Turn, TakenTurn] = {}
    for each in taken:
        if not ends[each.turn]:
            counted.setdefault(each.turn, each)
    if counted:
        await relay_paid_remarks(log, list(counted))
        await keep_texts(log.connection, [each.text for each in counted.values() if each.text])
        await log.extend(
            [each.event for each in counted.values()], keys=list(map(turn_key, counted))
        )
    return [ends[turn] or counted[turn].end for turn in turns]
