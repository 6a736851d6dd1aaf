"""Reads the state that observers share."""

from collections.abc import Iterator, Sequence
from typing import Final, Protocol

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import figures
from contract.events import AsideRedacted, DecisionRedacted, ThoughtRedacted, ThoughtWithdrawn
from contract.live import Line, LiveAgent, LiveCommittee, LiveState, LiveThought, LiveWorld
from contract.parameters import Norms, Parameters
from contract.text import shortened
from contract.views import CommitteeView
from contract.vocabulary import status_of
from contract.wording import money_wording, thought_wording
from domains.billing.queries import read_runway
from domains.committees.tables import assessors, committees
from domains.roster.renderer import read_renderer_id
from domains.roster.tables import AgentRow, agents
from domains.thoughts.queries import describe
from domains.thoughts.tables import ThoughtRow, thoughts
from domains.thoughts.waiting import QUEUED, read_outlook, read_wait
from domains.world.queries import read_parameters
from mind import triage
from substrate.db.columns import Json
from substrate.db.tables import events
from substrate.db.texts import read_texts, text_of
from substrate.settings.setup import Setup

THOUGHTS_SHOWN: Final = 8
# In a burst, more than those few are kept for one diff, so that each move is still told.
_THOUGHTS_IN_A_BURST: Final = 100
TEXT_SHOWN_CHARS: Final = 200
_ERASURES: Final = (ThoughtRedacted, DecisionRedacted, AsideRedacted, ThoughtWithdrawn)


class _AssessedRow(ThoughtRow, Protocol):
    norms: Json


async def read_live_world(
    connection: AsyncConnection, setup: Setup | None, *, takes_money: bool = False
) -> LiveWorld:
    outlook = await read_outlook(connection)
    waiting = await connection.scalar(select(func.count()).where(QUEUED)) or 0
    thinking = outlook.open_tick_seconds is not None
    wait = await read_wait(connection, outlook)
    return LiveWorld(
        tick=outlook.tick,
        waiting=waiting,
        activity=thought_wording.activity(
            outlook.tick,
            thinking=thinking,
            waiting=waiting,
            held=outlook.held,
            stuck=wait.hindrance,
        ),
        wait=wait.message,
        setup=setup and thought_wording.setting_up(setup.step, setup.done_bytes, setup.total_bytes),
        setup_percent=100 * (setup.done_bytes or 0) // setup.total_bytes
        if setup and setup.total_bytes
        else None,
        hunger=money_wording.hunger(await read_runway(connection)) if takes_money else None,
        erasure=await _latest_erasure(connection),
        renderer=await read_renderer_id(connection),
    )


async def _latest_erasure(connection: AsyncConnection) -> str | None:
    """By its hash, since a restored world uses the same numbers again."""
    lasts = [
        select(func.max(events.c.seq)).where(events.c.type == kind.event_type).scalar_subquery()
        for kind in _ERASURES
    ]
    latest = select(events.c.hash).where(events.c.seq == func.greatest(*lasts))
    found: str | None = await connection.scalar(latest)
    return found and found[:16]


async def read_live_state(
    connection: AsyncConnection, world: LiveWorld, earlier: LiveState | None
) -> LiveState:
    parameters = await read_parameters(connection)
    roster = (await connection.execute(select(agents).order_by(agents.c.name))).all()
    sitting = await _committees(connection, roster, parameters, earlier)
    seated = {name for committee in sitting.values() for name in committee.seats}
    return LiveState(
        world=world,
        agents={
            row.name: LiveAgent(
                kind=row.kind,
                hue=row.hue,
                standing=row.standing,
                size_percent=triage.sway_milli(row.standing, parameters.standing.initial) // 10,
            )
            for row in roster
            if row.status == "active" or row.name in seated
        },
        thoughts=await _thoughts(connection, earlier),
        committees=sitting,
    )


def lines_of(committee: CommitteeView) -> list[Line]:
    """In the order in which they became public."""
    attention = thought_wording.attention(committee.attention)
    label = f"{attention} {thought_wording.seated(len(committee.seats))}"
    return [
        Line(act="seated", at=committee.seated_at, label=label),
        *_conversation(committee),
        *sorted(_ballot(committee), key=lambda line: line.at),
        *_reveal(committee),
    ]


def _conversation(committee: CommitteeView) -> Iterator[Line]:
    for place, remark in enumerate(committee.conversation):
        yield from _asides(committee, place)
        if remark.move == "pass":
            label = thought_wording.passed(remark.agent)
            yield Line(act="pass", at=remark.at, agent=remark.agent, label=label)
        else:
            label = thought_wording.move(remark)
            yield Line(
                act="remark", at=remark.at, agent=remark.agent, label=label, said=remark.text
            )
    yield from _asides(committee, len(committee.conversation))


def _asides(committee: CommitteeView, after: int) -> Iterator[Line]:
    for aside in (each for each in committee.asides if each.after == after):
        yield Line(act="aside", at=aside.at, label=thought_wording.ASIDE, said=aside.text)


def _ballot(committee: CommitteeView) -> Iterator[Line]:
    for seat in committee.seats:
        if seat.voted_at:
            label = thought_wording.sealed(seat.agent)
            yield Line(act="sealed", at=seat.voted_at, agent=seat.agent, label=label)
        elif seat.blocked and seat.blocked_at:
            label = thought_wording.blocked(seat.agent, seat.blocked)
            yield Line(act="blocked", at=seat.blocked_at, agent=seat.agent, label=label)


def _reveal(committee: CommitteeView) -> Iterator[Line]:
    for vote in committee.votes or ():
        yield Line(
            act="vote",
            at=vote.voted_at,
            agent=vote.agent,
            label=thought_wording.voted(vote.stance),
            said=vote.rationale,
            stance=vote.stance,
            mark=figures.signed(vote.stance),
        )
    if (at := committee.closed_at) and (verdict := committee.verdict):
        yield Line(
            act="verdict", at=at, label=thought_wording.verdict(verdict), outcome=verdict.outcome
        )
    elif at and committee.void:
        label = f"{committee.void.message}. {thought_wording.SEALED_FOR_GOOD}"
        yield Line(act="verdict", at=at, label=label, outcome="void")


async def _thoughts(
    connection: AsyncConnection, earlier: LiveState | None
) -> dict[str, LiveThought]:
    moved = select(thoughts.c.id, thoughts.c.changed_seq, thoughts.c.stage, thoughts.c.text_id)
    moved = moved.order_by(thoughts.c.changed_seq.desc())
    rows = (await connection.execute(moved.limit(_THOUGHTS_IN_A_BURST))).all()
    if earlier:
        told = max((each.seq for each in earlier.thoughts.values()), default=0)
        rows = rows[: max(THOUGHTS_SHOWN, sum(row.changed_seq > told for row in rows))]
    else:
        rows = rows[:THOUGHTS_SHOWN]
    texts = await read_texts(connection, [row.text_id for row in rows])
    return {
        row.id: LiveThought(
            seq=row.changed_seq,
            status=status_of(row.stage),
            stage=row.stage,
            label=thought_wording.STAGE_NAME[row.stage],
            text=(text := text_of(texts, row.text_id)) and shortened(text, TEXT_SHOWN_CHARS),
        )
        for row in rows
    }


async def _committees(
    connection: AsyncConnection,
    roster: Sequence[AgentRow],
    parameters: Parameters,
    earlier: LiveState | None,
) -> dict[str, LiveCommittee]:
    ended = committees.c.verdict.is_not(None) | committees.c.voided.is_not(None)
    latest = select(committees.c.tick).order_by(committees.c.promotion.desc()).limit(1)
    sitting = await connection.scalar(latest)
    since = await connection.scalar(latest.where(ended, committees.c.tick != sitting))
    rows = (
        await connection.execute(
            select(thoughts, assessors.c.norms)
            .join(assessors, assessors.c.name == thoughts.c.assessor)
            .where(
                thoughts.c.id.in_(
                    select(committees.c.thought).where(committees.c.tick.in_((sitting, since)))
                )
            )
            .order_by(thoughts.c.seq)
        )
    ).all()
    known = earlier.committees if earlier else {}
    live = {
        committee.ballot: LiveCommittee(
            tick=committee.tick,
            thought=view.id,
            text=view.text,
            kind=row.kind,
            seats=tuple(seat.agent for seat in committee.seats),
            activation=known[committee.ballot].activation
            if committee.ballot in known
            else _activation(row, roster, parameters),
            lines={str(number): line for number, line in enumerate(lines_of(committee))},
        )
        for row, view in zip(rows, await describe(connection, rows, ""), strict=True)
        for committee in view.committees
        if committee.tick in (sitting, since)
    }
    over = all(each.ended for each in live.values() if each.tick == sitting)
    shown = (each for each in live.items() if each[1].tick == sitting or not over)
    return dict(sorted(shown, key=lambda each: each[1].tick))


def _activation(
    idea: _AssessedRow, roster: Sequence[AgentRow], parameters: Parameters
) -> dict[str, int]:
    values = {row.name: row.weights for row in roster}
    norms = Norms.model_validate(idea.norms)
    return triage.activation(values, idea.features, norms, parameters.triage.gain)
