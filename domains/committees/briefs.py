"""What a seat is told when it speaks or votes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Final, Protocol

from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.steps import SeatRef, Turn
from contract.text import Untrusted
from contract.vocabulary import Form, ThoughtKind, Topic
from domains.billing.tables import OrderRow
from domains.committees.paid_remarks import relayed_paid_remarks
from domains.committees.tables import RemarkRow, SeatRow
from domains.thoughts.memory import read_remembered
from domains.world.queries import read_framing, read_parameters
from mind.brief import Brief, CommitteeFacts
from mind.conversation import Heard
from mind.deliberation import sits_in_turn
from substrate.db.texts import StoredText, read_texts

_SEATED: Final = text("""
    SELECT thought, agent, model, persona_id, text_id, thoughts.kind, form, about,
        promotion, recalled
    FROM committees JOIN seats USING (tick, thought)
    JOIN agents ON name = agent JOIN thoughts ON id = thought WHERE tick = :tick
    ORDER BY place
""")
_SAID: Final = text("""
    SELECT thought, agent, round, move, addressee, text_id
    FROM committees JOIN remarks USING (tick, thought) WHERE tick = :tick
""")
_ASSIGNED: Final = text(
    "SELECT jsonb_object_keys(opened -> 'assignment') FROM ticks WHERE number = :tick"
)


class _SeatedRow(SeatRow, Protocol):
    persona_id: str
    text_id: str
    kind: ThoughtKind
    form: Form | None
    about: Topic | None
    promotion: int
    recalled: list[str]


@dataclass(frozen=True)
class SeatBrief:
    """A seat's brief, and whether its tick was granted any money."""

    brief: Brief
    paid_for: bool


async def read_briefs(connection: AsyncConnection, wanted: Sequence[SeatRef]) -> list[SeatBrief]:
    """For seats of the open tick: a turn's is for its round, and any other for the vote."""
    tick = wanted[0].tick
    parameters = await read_parameters(connection)
    seated, said, assigned = [
        (await connection.execute(query, {"tick": tick})).all()
        for query in (_SEATED, _SAID, _ASSIGNED)
    ]
    seat_of = {row.agent: row for row in seated}
    own = [seat_of[each.agent] for each in wanted]
    paid = await relayed_paid_remarks(connection, tick, {row.thought for row in own})
    texts = await read_texts(
        connection,
        {row.persona_id for row in own} | {row.text_id for row in (*own, *said, *paid)},
    )
    recalled = list({thought for row in own for thought in row.recalled})
    known = {r.thought: r for r in await read_remembered(connection, recalled, before_tick=tick)}
    guidance = await read_framing(connection, "conversation")
    paid_for = any((m.name,) in assigned and not m.prices.free for m in parameters.models)

    def briefed(seat: SeatRef, mine: _SeatedRow) -> SeatBrief:
        voices = {row.agent: row.model for row in seated if row.thought == seat.thought}
        facts = CommitteeFacts(
            thought=texts[mine.text_id].text,
            text_id=mine.text_id,
            kind=mine.kind,
            form=mine.form,
            about=mine.about,
            agents=list(voices),
            in_turn=sits_in_turn(voices.values(), parameters.models),
            said=_heard(seat.thought, said, paid, texts),
            recalled=[known[thought] for thought in mine.recalled if thought in known],
            guidance=guidance,
            promotion=mine.promotion,
            seed=parameters.seed,
            rounds=parameters.committee.rounds,
        )
        # One whose persona is redacted during a tick sits out that tick without it.
        persona = texts[mine.persona_id].text if mine.persona_id in texts else Untrusted("")
        number = seat.round if isinstance(seat, Turn) else 0
        return SeatBrief(
            facts.brief(seat.agent, persona, mine.persona_id, mine.model, number), paid_for
        )

    return list(map(briefed, wanted, own))


def _heard(
    thought: str,
    said: Sequence[RemarkRow],
    paid: Sequence[OrderRow],
    texts: Mapping[str, StoredText],
) -> list[Heard]:
    remarks = [
        Heard(row.agent, row.round, row.move, row.addressee, row.text_id, stored.text)
        for row in said
        if row.thought == thought and row.text_id and (stored := texts.get(row.text_id))
    ]
    return remarks + [
        Heard.from_visitor(row.round or 0, row.text_id, stored.text)
        for row in paid
        if row.thought == thought and row.text_id and (stored := texts.get(row.text_id))
    ]
