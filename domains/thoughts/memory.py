"""The mind's memory: an embedding of each thought, and the gate on what may be recalled."""

import asyncio
from collections.abc import Sequence
from typing import Final, get_args

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import exists, literal, select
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

Vector = NDArray[np.int8]

RELATED_MILLI: Final = 500
_CANDIDATES: Final = 200
_ROWS_AT_ONCE: Final = 5000
# The gate. Refused, withdrawn, unmoderated and redacted words are not public, and a decision is
# no thought at all.
_PUBLIC: Final = (texts.c.id == thoughts.c.text_id) & (texts.c.visibility == "public")


class MemoryIndex:
    """Keeps every vector at hand. It knows only ids, so whatever it finds still passes the gate."""

    def __init__(self) -> None:
        self._thoughts: list[str] = []
        # Whole numbers this small multiply exactly as floats, and far faster.
        self._vectors = np.empty((0, 0), np.float32)
        self._lengths = np.empty(0)
        self._last_id = 0
        self._loading = asyncio.Lock()

    async def nearest(
        self, connection: AsyncConnection, vector: Vector, least_milli: int = RELATED_MILLI
    ) -> dict[str, int]:
        """Cosines in thousandths, by thought: nearest first, and of equals the oldest."""
        await self._catch_up(connection)
        if not (count := len(self._thoughts)):
            return {}
        wanted = vector.astype(np.float32)
        # With `@`, BLAS would keep threads spinning on the other cores.
        products = np.einsum("tv,v->t", self._vectors[:count], wanted).astype(np.float64)
        milli = np.rint(1000 * products / (self._lengths[:count] * _lengths(wanted[None])))
        near = np.flatnonzero(milli >= least_milli)
        best = near[np.argsort(-milli[near], kind="stable")[:_CANDIDATES]]
        return {self._thoughts[place]: int(milli[place]) for place in best}

    async def akin_to(self, connection: AsyncConnection, thought: str) -> dict[str, int]:
        own = await connection.scalar(
            select(memories.c.vector).where(memories.c.thought == thought)
        )
        near = await self.nearest(connection, np.frombuffer(own, np.int8)) if own else {}
        return {other: milli for other, milli in near.items() if other != thought}

    async def _catch_up(self, connection: AsyncConnection) -> None:
        batch = select(memories).order_by(memories.c.id).limit(_ROWS_AT_ONCE)
        async with self._loading:
            while rows := (
                await connection.execute(batch.where(memories.c.id > self._last_id))
            ).all():
                added = np.frombuffer(b"".join(row.vector for row in rows), np.int8)
                self._add(added.reshape(len(rows), -1).astype(np.float32))
                self._thoughts += [row.thought for row in rows]
                self._last_id = rows[-1].id

    def _add(self, vectors: NDArray[np.float32]) -> None:
        start, end = len(self._thoughts), len(self._thoughts) + len(vectors)
        if end > len(self._vectors):
            room = end + end // 4
            self._vectors = np.resize(self._vectors, (room, vectors.shape[1]))
            self._lengths = np.resize(self._lengths, room)
        self._vectors[start:end], self._lengths[start:end] = vectors, _lengths(vectors)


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
    verdict = select(committees.c.verdict).where(
        committees.c.thought == thoughts.c.id, committees.c.verdict.is_not(None)
    )
    if before_tick is not None:
        verdict = verdict.where(committees.c.tick < before_tick)
    latest = verdict.order_by(committees.c.tick.desc()).limit(1).scalar_subquery()
    rows = await connection.execute(
        select(thoughts.c.id, texts.c.id, texts.c.body, thoughts.c.stage, thoughts.c.form, latest)
        .join(texts, _PUBLIC)
        .where(thoughts.c.id.in_(ids))
    )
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


def _lengths(vectors: NDArray[np.float32]) -> NDArray[np.float64]:
    lengths: NDArray[np.float64] = np.sqrt(
        np.maximum((vectors**2).sum(axis=1), 1), dtype=np.float64
    )
    return lengths
