"""How often a planted fact reaches a small model's prompt, beside plain BM25, and at what cost."""

import time
import tracemalloc
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.planted import Fact, notes_with, read_facts
from benchmarks.report import figure
from contract.evidence import Document
from contract.text import Untrusted
from domains.decisions.convening import SEARCHED_SMALL_MODEL_TOKENS, SEARCHED_TOKENS
from domains.evidence.excerpts import as_read, searched_reading
from domains.evidence.index import Index, embed_passages
from human42.stack.embedded import fetch_encoder
from mind.passages import Passage
from substrate.encoder.embedder import Embedder
from substrate.settings.models import Embedded
from tests.support.store import postgres_server, quiet, scratch_store

SIZES = (30_000, 300_000, 3_000_000)


async def search(home: Path) -> None:
    with postgres_server(home) as url:
        async with scratch_store(url, home) as store:
            await fetch_encoder(Embedded(), store.folders, quiet())
    embedder, facts = Embedder(store.folders.encoder), read_facts()
    await embed_passages([_document("A first call loads the encoder.")], embedder)
    costs = [await _measure(size, facts, embedder) for size in SIZES]
    for name, smaller, larger in zip(("time", "memory"), *costs[-2:], strict=True):
        figure(f"{name} for ten times the text", [larger / smaller], "x", at_most=11)


async def _measure(size: int, facts: list[Fact], embedder: Embedder) -> tuple[float, float]:
    documents = [_document(notes_with(facts, size))]
    began = time.perf_counter()
    vectors = await embed_passages(documents, embedder)
    index = Index(documents, vectors)
    seconds = time.perf_counter() - began
    # Apart from the timing, since tracing slows it.
    tracemalloc.start()
    Index(documents, vectors)
    megabytes = (tracemalloc.get_traced_memory()[1] + np.asarray(vectors).nbytes) / 1e6
    tracemalloc.stop()
    print(f"  {size:,} characters: indexed in {seconds:.1f} s and {megabytes:.1f} MB")
    ours = [await index.search([each.question], embedder) for each in facts]
    plain = [
        [index.passages[n] for n in np.argsort(-index.by_words(each.question), kind="stable")]
        for each in facts
    ]
    for room in (SEARCHED_SMALL_MODEL_TOKENS, SEARCHED_TOKENS):
        for name, rankings, target in (("found", ours, 95), ("BM25", plain, None)):
            found = [_reaches(f, documents, r, room) for f, r in zip(facts, rankings, strict=True)]
            share = 100 * sum(found) / len(found)
            figure(f"  in {room:,} tokens, {name}", [share], "%", at_least=target)
    return seconds, megabytes


def _reaches(fact: Fact, documents: list[Document], ranking: Iterable[Passage], room: int) -> bool:
    (read,) = as_read(documents, searched_reading(documents, ranking, room).uses)
    return fact.fact in read.text.unquoted


def _document(text: str) -> Document:
    return Document(name=Untrusted("minutes.txt"), text=Untrusted(text))
