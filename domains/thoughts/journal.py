"""The journal's search, with the best match first."""

from collections.abc import Sequence
from typing import get_args

from sqlalchemy import Float, Text, column, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.text import printable
from contract.views import ThoughtList
from contract.vocabulary import Stage, ThoughtStatus, status_of
from domains.thoughts.queries import describe, list_thoughts
from domains.thoughts.tables import thoughts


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
