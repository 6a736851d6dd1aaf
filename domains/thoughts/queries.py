"""A visitor's own thoughts, and the journal's search."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Final, get_args

from sqlalchemy import Float, Text, column, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.text import Untrusted, printable
from contract.views import ThoughtList, ThoughtView
from contract.vocabulary import Stage, ThoughtStatus, status_of
from substrate.store.log import now
from substrate.store.recourse import objection_to_withdrawing
from substrate.store.tables import receipts, thoughts
from substrate.store.thoughts import describe, list_thoughts
from substrate.store.waiting import read_outlook, read_wait

_OWN_SHOWN_MAX: Final = 30
_ENDING_SHOWN_FOR: Final = timedelta(days=30)


@dataclass(frozen=True)
class Sending:
    """What only a thought's sender is shown."""

    # Even while they are hidden from everyone else.
    words: Untrusted | None
    # The mind already had the same words when they last sent them.
    joined: bool
    withdrawable: bool


async def read_sending(connection: AsyncConnection, thought: str, sender: str) -> Sending | None:
    latest = select(receipts.c.joined).filter_by(thought=thought, sender=sender)
    joined = await connection.scalar(latest.order_by(receipts.c.received_at.desc()).limit(1))
    if joined is None:
        return None
    words = await connection.scalar(select(func.sent_text(thought, sender)))
    objection = await objection_to_withdrawing(connection, thought, sender)
    return Sending(words and Untrusted(words), joined, objection is None)


async def own_thoughts(
    connection: AsyncConnection, sender: str, site: str
) -> list[tuple[ThoughtView, Sending]]:
    """Those that are open, or whose end the sender has yet to see. The latest sent comes first."""
    is_open = thoughts.c.closed_seq.is_(None)
    unseen = ~receipts.c.seen & (thoughts.c.closed_at > now() - _ENDING_SHOWN_FOR)
    lately_joined = ~receipts.c.seen & (receipts.c.received_at > now() - _ENDING_SHOWN_FOR)
    sent = await connection.execute(
        select(thoughts)
        .join(receipts, receipts.c.thought == thoughts.c.id)
        .where(receipts.c.sender == sender, is_open | unseen | lately_joined)
        .order_by(receipts.c.received_at.desc())
    )
    rows = list({row.id: row for row in sent}.values())[:_OWN_SHOWN_MAX]
    if not rows:
        return []
    outlook, found = await read_outlook(connection), []
    for row, view in zip(rows, await describe(connection, rows, site), strict=True):
        wait = None if view.closed_at else await read_wait(connection, outlook, row)
        if sending := await read_sending(connection, row.id, sender):
            found.append((view.model_copy(update={"wait": wait}), sending))
    return found


async def search_thoughts(
    connection: AsyncConnection,
    site: str,
    words: str,
    *,
    status: ThoughtStatus | None,
    after: int | None,
    limit: int,
    akin: Sequence[str] = (),
    only_public: bool = False,
) -> ThoughtList:
    """Matches in a thought's own words, best first, and then the other matches, newest first.

    `after` is the `seq` of the last that was shown.
    """
    words = " ".join(printable(words).split())
    matches = func.own_words_matches(words).table_valued(
        column("thought", Text), column("rank", Float)
    )
    stages = [stage for stage in get_args(Stage) if status in (None, status_of(stage))]
    ranked = select(thoughts).join(matches, matches.c.thought == thoughts.c.id)
    ranked = ranked.where(thoughts.c.stage.in_(stages))
    best = (await connection.execute(ranked.order_by(matches.c.rank.desc(), -thoughts.c.seq))).all()
    places = {row.seq: place for place, row in enumerate(best, 1)}
    among_best = after is None or after in places
    left = best[places.get(after, 0) :] if among_best else []
    found = await describe(connection, left[:limit], site)
    more = len(left) > limit
    if not more:
        room = limit - len(found)
        rest = await list_thoughts(
            connection,
            site,
            status=status,
            before=None if among_best else after,
            limit=room + 1,
            words=words,
            akin=akin,
            only_public=only_public,
            without=[row.id for row in best],
        )
        found, more = [*found, *rest.thoughts[:room]], len(rest.thoughts) > room
    return ThoughtList(thoughts=tuple(found), next_before=found[-1].seq if more else None)
