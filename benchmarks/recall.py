"""`GET /v1/recall` over 100,000 verdicts and a million, beside a bare exact search in numpy."""

import asyncio
import csv
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx2
import numpy as np
import psutil
from numpy.typing import NDArray
from sqlalchemy import text

from api.memory import SEARCH_MILLI
from benchmarks.report import figure, ratio
from contract.text import Untrusted
from human42.stack.embedded import fetch_encoder
from substrate.db.database import driver_of
from substrate.encoder.corpus import read_thoughts
from substrate.encoder.embedder import Embedder, shared_encoder
from substrate.settings.models import Embedded
from tests.support.store import Store, postgres_server, quiet, scratch_store
from tests.support.visits import served

VERDICTS = 100_000
FOUND = 10
ROUNDS = 5
QUERIES = (
    "free public transport",
    "Should children learn to cook at school?",
    "planting trees",
    "cutting the cost of housing",
    "a new agent for the roster",
    "library opening hours",
)
# Near to nothing in meaning, so they fall back on words: a rare one, and one in every text.
BY_WORDS = ("73519", "xyzzy")

_FILL = (
    """INSERT INTO texts (id, thought, origin, visibility, body, salt, quotes)
    SELECT 'x' || n, 't' || n, 'visitor', 'public',
        (CAST(:bodies AS text[]))[1 + n % cardinality(CAST(:bodies AS text[]))] || ' xyzzy ' || n,
        '', '{}'
    FROM generate_series(0, :last) n""",
    """INSERT INTO thoughts (id, seq, opened_seq, changed_seq, pooled_seq, closed_seq, origin,
        sender, text_id, stage, kind, received_at, closed_at)
    SELECT 't' || n, n, n, n, n, n, 'visitor', 'someone', 'x' || n, 'graduated', 'proposal',
        now(), now()
    FROM generate_series(0, :last) n""",
    """INSERT INTO committees (tick, thought, promotion, sender, seated_at, attention, recalled,
        verdict, closed_at)
    SELECT n, 't' || n, n, 'someone', now(),
        '{"agents": 102, "drawn": 9, "repelled": 9, "salience": 90, "strongest": []}', '{}',
        '{"outcome": "graduated", "meanMilli": 4000, "inFavour": 7, "against": 2}', now()
    FROM generate_series(0, :last) n""",
)
_INDEXES = """SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index
    WHERE indrelid::regclass::text IN ('texts', 'thoughts', 'committees') AND NOT indisunique"""
_ROWS_AT_ONCE = 20_000


@dataclass
class Side:
    store: Store
    http: httpx2.AsyncClient
    vectors: NDArray[np.float32]
    ours_ms: list[float] = field(default_factory=list)
    bare_ms: list[float] = field(default_factory=list)
    related_ms: list[float] = field(default_factory=list)

    async def found(self, path: str, **query: Any) -> list[dict[str, Any]]:
        return (await self.http.get(path, params=query)).raise_for_status().json()["thoughts"]

    async def timed_ms(self, path: str, **query: Any) -> float:
        began = time.perf_counter()
        if not await self.found(path, **query):
            raise SystemExit(f"Nothing was found at {path} for {query}.")
        return 1000 * (time.perf_counter() - began)

    async def recall_ms(self, query: str) -> float:
        return await self.timed_ms("/v1/recall", q=query, limit=FOUND)


async def recall(home: Path) -> None:
    with postgres_server(home) as url:
        async with _side(url, home, VERDICTS) as few, _side(url, home, 10 * VERDICTS) as many:
            for number, query in enumerate(QUERIES * ROUNDS):
                for side in (few, many):
                    side.ours_ms.append(await side.recall_ms(query))
                    side.related_ms.append(await side.timed_ms(f"/v1/thoughts/t{number}/related"))
                for side in (few, many):
                    side.bare_ms.append(_bare_ms(side, query))
                # BLAS's threads spin on for a while, which would slow only the smaller side.
                await asyncio.sleep(0.2)
            for side in (few, many):
                print(f"  {len(side.vectors):,} verdicts")
                figure("  recall", side.ours_ms, " ms")
                figure("  the encoder and a bare search", side.bare_ms, " ms")
                ratio("  ratio", side.ours_ms, side.bare_ms, 2 if side is few else None)
                figure("  a thought's related ones", side.related_ms, " ms")
                for kind, word in zip(("few texts", "every text"), BY_WORDS, strict=True):
                    times = [await side.recall_ms(word) for _ in range(ROUNDS)]
                    figure(f"  by a word that is in {kind}", times, " ms")
                await _compare_with_exact(side)
            ratio("recall at ten times the verdicts", many.ours_ms, few.ours_ms, at_most=3)


@asynccontextmanager
async def _side(url: str, home: Path, verdicts: int) -> AsyncIterator[Side]:
    async with scratch_store(url, home / str(verdicts)) as store:
        await fetch_encoder(Embedded(), store.folders, quiet())
        await store.found()
        vectors = await _fill(store, verdicts)
        async with (
            served(store) as (_, port),
            httpx2.AsyncClient(
                base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120
            ) as http,
        ):
            side, before = Side(store, http, vectors), psutil.Process().memory_info().rss
            first = await side.recall_ms(QUERIES[0])
            grown = psutil.Process().memory_info().rss - before
            figure(f"the first recall, which loads {verdicts:,} vectors", [first / 1000], " s")
            figure("  memory that it adds", [grown / 1e6], " MB")
            yield side


async def _fill(store: Store, verdicts: int) -> NDArray[np.float32]:
    """Writes the tables that recall reads. Each vector is a real sentence's, with noise added."""
    bodies = [each.text for each in read_thoughts()]
    real = shared_encoder(store.folders.encoder).embed(bodies)
    chance, vectors = np.random.default_rng(0), np.empty((verdicts, real.shape[1]), np.float32)
    async with store.admin.transaction() as connection:
        # With no triggers, and the indexes built afterwards, this takes a fraction of the time.
        await connection.execute(text("SET LOCAL session_replication_role = replica"))
        indexes = (await connection.execute(text(_INDEXES))).all()
        await connection.execute(text(f"DROP INDEX {', '.join(name for name, _ in indexes)}"))
        for statement in (*_FILL, *(definition for _, definition in indexes)):
            await connection.execute(text(statement), {"last": verdicts - 1, "bodies": bodies})
        for numbers in np.arange(verdicts).reshape(-1, _ROWS_AT_ONCE):
            noise = chance.standard_normal((len(numbers), real.shape[1]), np.float32)
            noisy = real[numbers % len(real)] + noise / 40
            rounded = np.rint(127 * noisy / np.abs(noisy).max(axis=1, keepdims=True))
            vectors[numbers] = rounded / np.linalg.norm(rounded, axis=1, keepdims=True)
            rows = zip(map("t{}".format, numbers), map(bytes, rounded.astype(np.int8)), strict=True)
            await (await driver_of(connection)).copy_records_to_table(
                "memories", records=rows, columns=["thought", "vector"]
            )
    await store.sql("ANALYZE")
    return vectors


def _bare_ms(side: Side, query: str) -> float:
    began = time.perf_counter()
    (wanted,) = shared_encoder(side.store.folders.encoder).embed([query])
    np.argpartition(-(side.vectors @ wanted), FOUND)
    return 1000 * (time.perf_counter() - began)


async def _compare_with_exact(side: Side) -> None:
    """On sentences that are not among the verdicts. Of equal cosines, any will do."""
    with (Path(__file__).parent / "sets" / "settled-held-out.csv").open() as file:
        queries = [*QUERIES, *(row["text"] for row in csv.DictReader(file))]
    embedder, wanted, got = Embedder(side.store.folders.encoder), 0, 0
    for query in queries:
        vector = (await embedder.embed(Untrusted(query))).astype(np.float32)
        milli = np.rint(1000 * (side.vectors @ (vector / np.linalg.norm(vector))))
        least = max(np.partition(milli, -FOUND)[-FOUND], SEARCH_MILLI)
        found = await side.found("/v1/recall", q=query, limit=FOUND)
        wanted += min(np.count_nonzero(milli >= least), FOUND)
        got += sum(milli[int(each["id"][1:])] >= least for each in found)
    label = f"  found, of the {wanted:,} that exact search gives for {len(queries)} queries"
    figure(label, [100 * got / wanted], "%")
