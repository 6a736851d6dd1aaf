"""Ranks the passages of some documents, by their words and by their meaning."""

import asyncio
import re
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Final

import numpy as np
from numpy.typing import NDArray

from contract.evidence import Document
from mind.passages import Passage, passages_of
from substrate.encoder.embedder import DIMENSIONS, Embedder

Vectors = NDArray[np.int8]

_WORD: Final = re.compile(r"[\u3040-\u9fff]|[A-Z]?[a-z]+(?![^\W\dA-Z_])|[^\W_\u3040-\u9fff]+")
# Small, so that a passage which only one ranking puts first still comes near the top.
_RANK_OFFSET: Final = 3
# By distance, how much of a passage's score goes to those around it, which it may depend on.
_NEIGHBOURS: Final = (0.3, 0.12)
_LEAST_COSINE: Final = 0.25
_ROWS_AT_ONCE: Final = 4096
# Among this many of the best passages, some are moved up for saying what the others do not.
_CANDIDATES: Final = 3000
_VARIED: Final = 100
_LIKENESS_PENALTY: Final = 0.5


class Index:
    """Without vectors, as before the encoder has been downloaded, it goes by words alone."""

    def __init__(self, documents: Sequence[Document], vectors: Vectors | None = None) -> None:
        # Imported here, since most decisions have nothing to search.
        import bm25s

        self.documents, self.passages = documents, passages_of(documents)
        self._vectors = (
            vectors if vectors is not None and len(vectors) == len(self.passages) else None
        )
        self._owners = np.array([each.document for each in self.passages])
        self._words = bm25s.BM25()
        names = [stems(each.name.unquoted) for each in documents]
        # Every passage has one word at least, which the library needs.
        corpus = [["", *names[p.document], *stems(self.text_of(p))] for p in self.passages]
        self._words.index(corpus or [[""]], show_progress=False)

    def text_of(self, passage: Passage) -> str:
        return self.documents[passage.document].text.unquoted[passage.start : passage.end]

    async def search(
        self, queries: Sequence[str], embedder: Embedder, *, matching: bool = False
    ) -> list[Passage]:
        """The best first. The first query counts as much as all the others together.

        With `matching`, a passage needs a word of some query, or a meaning close to one's.
        """
        asked = None if self._vectors is None else await embedder.embed_all(queries)
        return (
            await asyncio.to_thread(self._ranked, queries, asked, matching) if self.passages else []
        )

    def by_words(self, query: str) -> NDArray[np.float64]:
        scores = self._words.get_scores_from_ids(self._words.get_tokens_ids(stems(query)))
        return np.asarray(scores, np.float64)

    def _ranked(
        self, queries: Sequence[str], asked: Vectors | None, matching: bool
    ) -> list[Passage]:
        own, meaning = np.zeros((2, len(self.passages)))
        for number, query in enumerate(queries):
            share = 1 / (len(queries) - 1) if number else 1
            own += share * _by_rank(self.by_words(query))
            if asked is not None:
                cosines = self._by_meaning(asked[number])
                own += share * _by_rank(cosines - _LEAST_COSINE * matching)
                meaning += share * cosines / min(len(queries), 2)
        scores = own.copy()
        for distance, share in enumerate(_NEIGHBOURS, 1):
            together = share * (self._owners[distance:] == self._owners[:-distance])
            scores[distance:] += own[:-distance] * together
            scores[:-distance] += own[distance:] * together
        order = np.argsort(-scores, kind="stable")
        order = order[own[order] > 0] if matching else order
        varied = [] if asked is None else self._varied(order[:_CANDIDATES], meaning)
        # Every third place goes to variety.
        mixed = [*chain(*zip(order[::2], order[1::2], varied, strict=False)), *order]
        return [self.passages[number] for number in dict.fromkeys(mixed)]

    def _varied(self, candidates: NDArray[np.intp], meaning: NDArray[np.float64]) -> list[int]:
        """Maximal marginal relevance, so that many passages alike cannot crowd out another."""
        rows = np.asarray(self._vectors)[candidates].astype(np.float32)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        worth, likeness, picked = meaning[candidates], np.zeros(len(rows)), []
        for _ in range(min(_VARIED, len(rows))):
            best = np.argmax(worth - _LIKENESS_PENALTY * likeness)
            picked.append(int(candidates[best]))
            worth[best] = -np.inf
            likeness = np.maximum(likeness, np.einsum("pv,v->p", rows, rows[best]))
        return picked

    def _by_meaning(self, vector: Vectors) -> NDArray[np.float64]:
        cosines = []
        for start in range(0, len(self.passages), _ROWS_AT_ONCE):
            rows = np.asarray(self._vectors)[start : start + _ROWS_AT_ONCE].astype(np.float32)
            products = np.einsum("pv,v->p", rows, vector.astype(np.float32))
            cosines.append(products / np.sqrt(np.einsum("pv,pv->p", rows, rows)))
        return np.concatenate(cosines).astype(np.float64) / np.linalg.norm(
            vector.astype(np.float64)
        )


def _by_rank(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    fused = np.empty(len(scores))
    fused[np.argsort(-scores, kind="stable")] = 1 / (_RANK_OFFSET + np.arange(len(scores)))
    return np.where(scores > 0, fused, 0)


def stems(text: str) -> list[str]:
    """Names in code are split, so that `maxRetries` is found by "retry"."""
    import Stemmer

    words = (word.casefold() for word in re.findall(_WORD, text))
    common = _common_words()
    return list(Stemmer.Stemmer("english").stemWords([w for w in words if w not in common]))


@cache
def _common_words() -> frozenset[str]:
    from bm25s.stopwords import STOPWORDS_EN_PLUS

    return frozenset(STOPWORDS_EN_PLUS)


async def embed_passages(
    documents: Sequence[Document], embedder: Embedder, known: bytes | None = None
) -> Vectors | None:
    """`known` has the vectors of the first passages, which are not worked out again."""
    passages = await asyncio.to_thread(passages_of, documents)
    had = vectors_of(known or b"")
    texts = [documents[p.document].text.unquoted[p.start : p.end] for p in passages[len(had) :]]
    if not texts:
        return had
    more = await embedder.embed_all(texts)
    return None if more is None else np.concatenate([had, more])


def vectors_of(stored: bytes) -> Vectors:
    return np.frombuffer(stored, np.int8).reshape(-1, DIMENSIONS)
