"""Finds thoughts by the words in them and in their debates."""

from collections.abc import Sequence
from typing import Any, Final

from sqlalchemy import Select, Text, any_, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.ext.asyncio import AsyncConnection

from domains.thoughts.tables import ThoughtRow, thoughts

_READ_FOR_EACH_WANTED: Final = 5


async def newest_that_mention(
    connection: AsyncConnection,
    among: Select[*tuple[Any, ...]],
    words: str,
    limit: int,
    akin: Sequence[str] = (),
) -> Sequence[ThoughtRow]:
    """`among` selects whole thoughts. Those that are `akin` count as mentioning the words."""
    newest = among.order_by(thoughts.c.seq.desc())
    also = literal(list(akin), ARRAY(Text))
    # The index gives every match there ever was, and the latest thoughts may hold enough.
    if await connection.scalar(select(func.is_often_mentioned(words))):
        latest = newest.limit(_READ_FOR_EACH_WANTED * limit).subquery()
        matching = select(latest).where(
            (latest.c.id == any_(also)) | func.mentions(latest.c.id, words)
        )
        rows = (await connection.execute(matching.order_by(latest.c.seq.desc()).limit(limit))).all()
        if len(rows) == limit:
            return rows
    # An array, since for a join the planner expects many matches and reads every thought.
    matches = func.array(select(func.thoughts_that_mention(words)).scalar_subquery())
    wanted = newest.where(thoughts.c.id == any_(func.array_cat(matches, also)))
    return (await connection.execute(wanted.limit(limit))).all()
