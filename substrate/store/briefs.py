"""What a seat is told when it speaks or votes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.steps import SeatRef, Turn
from contract.text import Untrusted
from contract.vocabulary import ThoughtKind
from mind.chance import sampling_seed
from mind.conversation import Heard, reading_order
from substrate.store.database import AnyRow
from substrate.store.memory import Remembered, read_remembered
from substrate.store.money.asides import relayed_asides
from substrate.store.texts import StoredText, read_texts
from substrate.store.world import read_framing, read_parameters

_SEATED: Final = text("""
    SELECT thought, agent, model, persona_id, text_id, thoughts.kind, promotion, recalled
    FROM committees JOIN seats USING (tick, thought)
    JOIN agents ON name = agent JOIN thoughts ON id = thought WHERE tick = :tick
""")
_SAID: Final = text("""
    SELECT thought, agent, round, move, addressee, text_id
    FROM committees JOIN remarks USING (tick, thought) WHERE tick = :tick
""")
_ASSIGNED: Final = text(
    "SELECT jsonb_object_keys(opened -> 'assignment') FROM ticks WHERE number = :tick"
)


@dataclass(frozen=True)
class Brief:
    """All that a seat knows when it speaks or votes."""

    agent: str
    persona: Untrusted
    model: str
    # Whether its tick was granted any money.
    paid_for: bool
    thought: Untrusted
    kind: ThoughtKind
    sampling_seed: int
    colleagues: Sequence[str] = ()
    heard: Sequence[Heard] = ()
    recalled: Sequence[Remembered] = ()
    guidance: Untrusted | None = None
    text_ids: Sequence[str] = ()
    # A small model gives its reason after its stance, in a call that a measurement can spare.
    wants_reason: bool = True

    @property
    def quotes(self) -> list[str]:
        return [
            *self.text_ids,
            *(each.text_id for each in self.heard),
            *(each.text_id for each in self.recalled),
        ]


async def read_briefs(connection: AsyncConnection, wanted: Sequence[SeatRef]) -> list[Brief]:
    """For seats of the open tick: a turn's is for its round, and any other for the vote."""
    tick = wanted[0].tick
    parameters = await read_parameters(connection)
    seated, said, assigned = [
        (await connection.execute(query, {"tick": tick})).all()
        for query in (_SEATED, _SAID, _ASSIGNED)
    ]
    seat_of = {row.agent: row for row in seated}
    own = [seat_of[each.agent] for each in wanted]
    asides = await relayed_asides(connection, tick, {row.thought for row in own})
    texts = await read_texts(
        connection,
        {row.persona_id for row in own} | {row.text_id for row in (*own, *said, *asides)},
    )
    recalled = list({thought for row in own for thought in row.recalled})
    known = {r.thought: r for r in await read_remembered(connection, recalled, before_tick=tick)}
    guidance = await read_framing(connection, "conversation")
    paid_for = any((m.name,) in assigned and not m.prices.free for m in parameters.models)

    def brief(seat: SeatRef, mine: AnyRow) -> Brief:
        speaking = isinstance(seat, Turn)
        number = seat.round if isinstance(seat, Turn) else parameters.committee.rounds + 1
        return Brief(
            agent=seat.agent,
            persona=texts[mine.persona_id].text,
            model=mine.model,
            paid_for=paid_for,
            thought=texts[mine.text_id].text,
            kind=mine.kind,
            colleagues=sorted(
                r.agent for r in seated if r.thought == seat.thought and r is not mine
            ),
            heard=reading_order(
                _heard(seat.thought, said, asides, texts),
                reader=seat.agent,
                before_round=number,
                seed=parameters.seed,
                promotion=mine.promotion,
            ),
            recalled=[known[thought] for thought in mine.recalled if thought in known],
            guidance=guidance if speaking else None,
            sampling_seed=sampling_seed(parameters.seed, mine.promotion, seat.agent, number),
            text_ids=[mine.text_id, mine.persona_id],
        )

    return list(map(brief, wanted, own))


def _heard(
    thought: str, said: Sequence[AnyRow], asides: Sequence[AnyRow], texts: Mapping[str, StoredText]
) -> list[Heard]:
    def readable(rows: Sequence[AnyRow]) -> list[AnyRow]:
        return [row for row in rows if row.thought == thought and row.text_id in texts]

    return [
        Heard(r.agent, r.round, r.move, r.addressee, r.text_id, texts[r.text_id].text)
        for r in readable(said)
    ] + [Heard.from_visitor(r.round, r.text_id, texts[r.text_id].text) for r in readable(asides)]
