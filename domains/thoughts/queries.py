"""Reads thoughts, with everything that has happened to them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeVar, get_args

from sqlalchemy import Select, exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import views
from contract.addresses import page_url
from contract.chain import ballot_id
from contract.errors import NotFound
from contract.events import OpenedVote
from contract.features import FEATURES
from contract.sources import SENDER_PREFIX
from contract.text import printable, typed_id
from contract.vocabulary import AgentKind, Form, Stage, ThoughtStatus, status_of
from contract.wording import thought_wording
from domains.billing.tables import OrderRow, orders
from domains.changes.tables import tasks
from domains.changes.views import describe_tasks
from domains.committees.tables import CommitteeRow, RemarkRow, SeatRow, committees, remarks, seats
from domains.roster.tables import agents
from domains.thoughts.search import newest_that_mention
from domains.thoughts.tables import ThoughtRow, thoughts
from domains.thoughts.waiting import read_outlook, read_wait
from domains.world.queries import read_parameters
from mind.answer import typical_answer
from substrate.db import tables as db_tables
from substrate.db.texts import StoredText, read_texts, text_of

Texts = Mapping[str, StoredText]

_PUBLIC = db_tables.texts.c.visibility == "public"


class _SeatedRow(SeatRow, Protocol):
    kind: AgentKind
    hue: int


_OfCommittee = TypeVar("_OfCommittee", _SeatedRow, RemarkRow, OrderRow)


async def find_thought(connection: AsyncConnection, thought: str) -> ThoughtRow:
    wanted = thoughts.c.id == typed_id(thought)
    if (row := (await connection.execute(select(thoughts).where(wanted))).first()) is None:
        raise NotFound(
            "No thought has that id.",
            "Use the id that was given when the thought was sent.",
            commands=["events --type thought.injected"],
        )
    return row


async def read_thought(connection: AsyncConnection, thought: str, site: str) -> views.ThoughtView:
    row = await find_thought(connection, thought)
    (view,) = await describe(connection, [row], site)
    if row.closed_seq is not None:
        return view
    wait = await read_wait(connection, await read_outlook(connection), row)
    return view.model_copy(update={"wait": wait})


async def list_thoughts(
    connection: AsyncConnection,
    site: str,
    *,
    status: ThoughtStatus | None,
    before: int | None,
    limit: int,
    words: str = "",
    akin: Sequence[str] = (),
    only_public: bool = False,
    only_changes: bool = False,
    without: Sequence[str] = (),
) -> views.ThoughtList:
    """Newest first. `words` are looked for in the thought and its debates; `akin` match too."""
    query = select(thoughts)
    if status:
        stages = [stage for stage in get_args(Stage) if status_of(stage) == status]
        query = query.where(thoughts.c.stage.in_(stages))
    if before is not None:
        query = query.where(thoughts.c.seq < before)
    if without:
        query = query.where(thoughts.c.id.not_in(without))
    if only_changes:
        changes = select(tasks.c.thought).filter_by(kind="change")
        query = query.where(thoughts.c.id.in_(changes))
    if only_public:
        query = query.where(exists().where(db_tables.texts.c.id == thoughts.c.text_id, _PUBLIC))
    if words := printable(words).strip():
        rows = await newest_that_mention(connection, query, words, limit + 1, akin)
    else:
        newest = query.order_by(thoughts.c.seq.desc()).limit(limit + 1)
        rows = (await connection.execute(newest)).all()
    found = await describe(connection, rows[:limit], site)
    next_before = found[-1].seq if len(rows) > limit else None
    return views.ThoughtList(thoughts=tuple(found), next_before=next_before)


async def describe(
    connection: AsyncConnection, rows: Sequence[ThoughtRow], site: str
) -> list[views.ThoughtView]:
    ids = [row.id for row in rows]

    async def related(wanted: Select[*tuple[Any, ...]]) -> Sequence[Any]:
        theirs = wanted.where(wanted.selected_columns.thought.in_(ids))
        return (await connection.execute(theirs)).all()

    sat: Sequence[CommitteeRow] = await related(select(committees).order_by(committees.c.tick))
    seated: Sequence[_SeatedRow] = await related(
        select(seats, agents.c.kind, agents.c.hue)
        .join(agents, agents.c.name == seats.c.agent)
        .order_by(seats.c.place)
    )
    said: Sequence[RemarkRow] = await related(select(remarks).order_by(remarks.c.seq))
    asides: Sequence[OrderRow] = await related(
        select(orders).where(orders.c.tick.is_not(None)).order_by(orders.c.relayed_seq)
    )
    rationales = [vote["rationale"]["id"] for row in sat for vote in row.revealed or ()]
    own = [each.text_id for each in rows]
    texts = await read_texts(
        connection,
        [*own, *(each.text_id for each in said), *(each.text_id for each in asides), *rationales],
    )

    seats_of, remarks_of, paid_of = (
        _by_committee(seated),
        _by_committee(said),
        _by_committee(asides),
    )
    committees_of, forms = defaultdict(list), {row.id: row.form for row in rows}
    for row in sat:
        key = row.thought, row.tick
        committees_of[row.thought].append(
            _committee(row, seats_of[key], remarks_of[key], paid_of[key], texts, forms[row.thought])
        )
    abandoned = any(row.stage == "abandoned" for row in rows)
    rest_ticks = (await read_parameters(connection)).committee.raise_after_ticks if abandoned else 0
    afterwards = await describe_tasks(connection, [r.id for r in rows if r.stage == "graduated"])
    return [
        _thought(each, committees_of[each.id], texts, site, rest_ticks).model_copy(
            update=afterwards.get(each.id)
        )
        for each in rows
    ]


def _by_committee(
    rows: Sequence[_OfCommittee],
) -> Mapping[tuple[object, object], list[_OfCommittee]]:
    grouped = defaultdict[tuple[object, object], list[_OfCommittee]](list)
    for row in rows:
        grouped[row.thought, row.tick].append(row)
    return grouped


def _thought(
    row: ThoughtRow, sat: Sequence[views.CommitteeView], texts: Texts, site: str, rest_ticks: int
) -> views.ThoughtView:
    latest = sat[-1] if sat else None
    in_words = latest.votes if latest and latest.verdict and latest.verdict.in_words else None
    return views.ThoughtView(
        id=row.id,
        seq=row.seq,
        url=page_url(site, row.id),
        status=status_of(row.stage),
        stage=row.stage,
        origin=row.origin,
        received_at=row.received_at,
        closed_at=row.closed_at,
        text=text_of(texts, row.text_id),
        redacted=row.redacted,
        kind=row.kind,
        form=row.form,
        about=row.about,
        answer=typical_answer(in_words or ()),
        features=row.features and {name: row.features[name] for name in FEATURES},
        dreamer=row.sender if row.origin == "agent" else None,
        source=row.sender.removeprefix(SENDER_PREFIX) if row.origin == "source" else None,
        joined=row.joined,
        hastened=row.hastened_seq is not None,
        raisable_at_tick=latest.tick + rest_ticks if latest and row.stage == "abandoned" else None,
        cost_micros=row.cost_micros,
        refusal=row.prohibited
        and views.Refusal(
            prohibited=row.prohibited, message=thought_wording.refusal(row.prohibited)
        ),
        expiry=row.expiry
        and views.Expiry(reason=row.expiry, message=thought_wording.EXPIRY[row.expiry]),
        conversation=latest.conversation if latest else (),
        votes=latest.votes if latest else None,
        verdict=latest.verdict if latest else None,
        committees=tuple(sat),
    )


def _committee(
    row: CommitteeRow,
    seated: Sequence[_SeatedRow],
    said: Sequence[RemarkRow],
    asides: Sequence[OrderRow],
    texts: Texts,
    form: Form | None,
) -> views.CommitteeView:
    seat_of = {seat.agent: seat for seat in seated}
    opened = [OpenedVote.model_validate(vote) for vote in row.revealed or ()]
    void = row.voided and views.VoidView(
        **row.voided, message=thought_wording.no_quorum(row.voided["cast"], row.voided["seats"])
    )
    return views.CommitteeView(
        tick=row.tick,
        ballot=ballot_id(row.tick, row.thought),
        seated_at=row.seated_at,
        closed_at=row.closed_at,
        attention=row.attention,
        seats=tuple(
            views.SeatView(**{name: getattr(seat, name) for name in views.SeatView.model_fields})
            for seat in seated
        ),
        conversation=tuple(_remark(remark, texts) for remark in said),
        asides=tuple(
            views.AsideView(
                round=each.round,
                after=sum(remark.seq < (each.relayed_seq or 0) for remark in said),
                text=text_of(texts, each.text_id),
                at=each.relayed_at,
            )
            for each in asides
        ),
        votes=tuple(_vote(vote, seat_of[vote.agent], texts) for vote in opened) or None,
        verdict=row.verdict and views.VerdictView.model_validate(row.verdict).for_form(form),
        void=void,
        recalled=row.recalled,
        standing_moves=row.payments,
    )


def _remark(row: RemarkRow, texts: Texts) -> views.RemarkView:
    return views.RemarkView(
        agent=row.agent,
        round=row.round,
        move=row.move,
        to=row.addressee,
        text=text_of(texts, row.text_id),
        at=row.made_at,
    )


def _vote(vote: OpenedVote, seat: _SeatedRow, texts: Texts) -> views.VoteView:
    rationale = texts.get(vote.rationale.id)
    return views.VoteView(
        agent=vote.agent,
        stance=vote.stance,
        rationale=rationale.text if rationale else None,
        forecast=vote.forecast,
        model=vote.model,
        voted_at=seat.voted_at,
        commitment=seat.commitment,
        salt=vote.salt,
        rationale_digest=vote.rationale.digest,
        rationale_salt=rationale.salt if rationale else None,
    )
