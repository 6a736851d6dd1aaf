"""The mind's memory: an embedding of each thought, and the gate on what may be recalled."""

import asyncio
from collections.abc import Sequence
from typing import Final, get_args

import numpy as np
from sqlalchemy import BigInteger, bindparam, exists, literal, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.text import Untrusted, printable
from contract.views import VerdictView
from contract.vocabulary import Outcome
from domains.committees.tables import committees
from domains.thoughts.search import newest_that_mention
from domains.thoughts.tables import memories, thoughts
from mind.brief import Remembered
from substrate.db.log import Log
from substrate.db.tables import texts
from substrate.encoder.vector_index import Vector, VectorIndex

RELATED_MILLI: Final = 500
_CANDIDATES: Final = 200
_ROWS_AT_ONCE: Final = 5000
# The gate. Refused, withdrawn, unmoderated and redacted words are not public, and a decision is
# no thought at all.
_PUBLIC: Final = (texts.c.id == thoughts.c.text_id) & (texts.c.visibility == "public")
_NEWER: Final = (
    select(memories.c.id, memories.c.thought, memories.c.vector)
    .where(memories.c.id > bindparam("after"))
    .order_by(memories.c.id)
    .limit(_ROWS_AT_ONCE)
)
_NEVER: Final = 2**63 - 1
# Built once, since building it costs more than running it.
_REMEMBERED: Final = (
    select(
        *(thoughts.c.id, texts.c.id, texts.c.body, thoughts.c.stage, thoughts.c.form),
        select(committees.c.verdict)
        .where(committees.c.thought == thoughts.c.id, committees.c.verdict.is_not(None))
        .where(committees.c.tick < bindparam("before_tick", type_=BigInteger))
        .order_by(committees.c.tick.desc())
        .limit(1)
        .scalar_subquery(),
    )
    .join(texts, _PUBLIC)
    .where(thoughts.c.id.in_(bindparam("ids", expanding=True)))
)


class MemoryIndex:
    """Keeps every vector at hand. It knows only ids, so whatever it finds still passes the gate."""

    def __init__(self) -> None:
        self._thoughts: list[str] = []
        self._vectors = VectorIndex()
        self._last_id = 0
        self._loading = asyncio.Lock()

    async def nearest(
        self, connection: AsyncConnection, vector: Vector, least_milli: int = RELATED_MILLI
    ) -> dict[str, int]:
        """Cosines in thousandths, by thought: nearest first, and of equals the oldest."""
        await self.catch_up(connection)
        near = self._vectors.nearest(vector, least_milli, _CANDIDATES)
        return {self._thoughts[place]: milli for place, milli in near.items()}

    async def akin_to(self, connection: AsyncConnection, thought: str) -> dict[str, int]:
        own = await connection.scalar(
            select(memories.c.vector).where(memories.c.thought == thought)
        )
        near = await self.nearest(connection, np.frombuffer(own, np.int8)) if own else {}
        return {other: milli for other, milli in near.items() if other != thought}

    async def catch_up(self, connection: AsyncConnection) -> None:
        async with self._loading:
            while rows := (await connection.execute(_NEWER, {"after": self._last_id})).all():
                ids, added, vectors = zip(*rows, strict=True)
                self._vectors.add(np.frombuffer(b"".join(vectors), np.int8).reshape(len(rows), -1))
                self._thoughts += added
                self._last_id = ids[-1]


async def remember(log: Log, thought: str, vector: Vector) -> None:
    """Only a thought that anyone may read, and once.

    Under the log's lock, so that ids rise in the order of commits and an index misses none.
    """
    public = (
        select(thoughts.c.id, literal(vector.tobytes()))
        .join(texts, _PUBLIC)
        .where(thoughts.c.id == thought)
    )
    row = insert(memories).from_select(["thought", "vector"], public)
    await log.connection.execute(row.on_conflict_do_nothing())


async def unremembered(
    connection: AsyncConnection, after: int, limit: int
) -> list[tuple[int, str, Untrusted]]:
    """Public thoughts that were pooled with no encoder at hand, each with its place in the log."""
    rows = await connection.execute(
        select(thoughts.c.pooled_seq, thoughts.c.id, texts.c.body)
        .join(texts, _PUBLIC)
        .where(thoughts.c.pooled_seq > after, ~exists().where(memories.c.thought == thoughts.c.id))
        .order_by(thoughts.c.pooled_seq)
        .limit(limit)
    )
    return [(seq, thought, Untrusted(body)) for seq, thought, body in rows]


async def read_remembered(
    connection: AsyncConnection, ids: Sequence[str], *, before_tick: int | None = None
) -> list[Remembered]:
    """Those that pass the gate, in the order given, each with its latest verdict."""
    if not ids:
        return []
    wanted = {"ids": list(ids), "before_tick": _NEVER if before_tick is None else before_tick}
    rows = await connection.execute(_REMEMBERED, wanted)
    found = {
        thought: Remembered(
            thought,
            text_id,
            Untrusted(body),
            stage,
            reached and VerdictView.model_validate(reached).for_form(form),
        )
        for thought, text_id, body, stage, form, reached in rows
    }
    return [found[thought] for thought in ids if thought in found]


async def public_among(connection: AsyncConnection, ids: Sequence[str]) -> list[str]:
    public = select(thoughts.c.id).join(texts, _PUBLIC).where(thoughts.c.id.in_(ids))
    return list(await connection.scalars(public)) if ids else []


async def first_remembered(
    connection: AsyncConnection,
    ids: Sequence[str],
    limit: int,
    *,
    decided: bool = False,
    before_tick: int | None = None,
) -> list[Remembered]:
    """The first few nearly always pass the gate and have a verdict, so the rest are seldom read."""
    found: list[Remembered] = []
    for batch in (ids[: 2 * limit], ids[2 * limit :]):
        if len(found) < limit:
            known = await read_remembered(connection, batch, before_tick=before_tick)
            found += [each for each in known if each.verdict or not decided]
    return found[:limit]


async def verdicts_that_mention(connection: AsyncConnection, words: str, limit: int) -> list[str]:
    """Decided thoughts whose text or debates hold the words, the newest first."""
    decided = select(thoughts).where(thoughts.c.stage.in_(get_args(Outcome)))
    return [
        row.id for row in await newest_that_mention(connection, decided, printable(words), limit)
    ]
