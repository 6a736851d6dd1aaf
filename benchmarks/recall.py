"""`GET /v1/recall` over 100,000 verdicts, beside the encoder and a bare exact search in numpy."""

import time
from pathlib import Path

import httpx2
import numpy as np
from numpy.typing import NDArray

from benchmarks.report import figure, ratio
from human42.stack.embedded import fetch_encoder
from substrate.encoder.corpus import read_thoughts
from substrate.encoder.embedder import shared_encoder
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
    """INSERT INTO memories (thought, vector)
    SELECT 't' || (n - 1), vector FROM unnest(CAST(:vectors AS bytea[]))
    WITH ORDINALITY AS given (vector, n)""",
    "ANALYZE",
)


async def recall(home: Path) -> None:
    with postgres_server(home) as url:
        async with scratch_store(url, home) as store:
            await fetch_encoder(Embedded(), store.folders, quiet())
            await store.found()
            vectors = await _fill(store)
            async with (
                served(store) as (_, port),
                httpx2.AsyncClient(
                    base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120
                ) as http,
            ):
                first = await _recall_ms(http, QUERIES[0])
                ours, baseline = [], []
                for query in QUERIES * ROUNDS:
                    ours.append(await _recall_ms(http, query))
                    baseline.append(_bare_ms(store, vectors, query))
                by_words = {q: [await _recall_ms(http, q) for _ in range(ROUNDS)] for q in BY_WORDS}
    figure(f"recall over {VERDICTS:,} verdicts", ours, " ms", at_most=100)
    figure("the encoder and a bare search", baseline, " ms")
    ratio("ratio", ours, baseline)
    for kind, times in zip(("one text", "every text"), by_words.values(), strict=True):
        figure(f"by a word that is in {kind}", times, " ms", at_most=100)
    figure("the first recall, which loads the encoder and the vectors", [first], " ms")


async def _fill(store: Store) -> NDArray[np.float32]:
    """Writes the tables that recall reads. Each vector is a real sentence's, with noise added."""
    bodies = [each.text for each in read_thoughts()]
    real = shared_encoder(store.folders.encoder).embed(bodies)
    noise = np.random.default_rng(0).standard_normal((VERDICTS, real.shape[1]), np.float32)
    vectors: NDArray[np.float32] = np.resize(real, noise.shape) + noise / 40
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    rounded = np.rint(127 * vectors / np.abs(vectors).max(axis=1, keepdims=True)).astype(np.int8)
    values = {"last": VERDICTS - 1, "bodies": bodies, "vectors": [v.tobytes() for v in rounded]}
    for statement in _FILL:
        await store.sql(statement, **values)
    return vectors


async def _recall_ms(http: httpx2.AsyncClient, query: str) -> float:
    began = time.perf_counter()
    answer = await http.get("/v1/recall", params={"q": query, "limit": FOUND})
    elapsed = time.perf_counter() - began
    if not answer.raise_for_status().json()["thoughts"]:
        raise SystemExit(f"Nothing was recalled for {query!r}.")
    return 1000 * elapsed


def _bare_ms(store: Store, vectors: NDArray[np.float32], query: str) -> float:
    began = time.perf_counter()
    (wanted,) = shared_encoder(store.folders.encoder).embed([query])
    np.argpartition(-(vectors @ wanted), FOUND)
    return 1000 * (time.perf_counter() - began)
