"""Finds the nearest of many embeddings: a shortlist by their signs, and then exact cosines."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.int8]

# Up to this many vectors, the search is exact.
SHORTLIST: Final = 5000
# So many rows' scratch space stays in the processor's cache.
_ROWS_A_PASS: Final = 32_768


class VectorIndex:
    """Only grows, and needs no training. A vector is known by its place in the order of adding."""

    def __init__(self) -> None:
        self._count = 0
        # Unlike an array, a bytearray grows without a second copy of itself.
        self._vectors = bytearray()
        self._lengths = bytearray()
        # One for each 64 dimensions, with a word for each vector.
        self._signs: list[bytearray] = []

    def add(self, vectors: Vector) -> None:
        words = _packed(vectors > 0).T
        self._signs = self._signs or [bytearray() for _ in words]
        for kept, added in zip(self._signs, words, strict=True):
            kept.extend(added.tobytes())
        self._vectors.extend(vectors.tobytes())
        self._lengths.extend(_lengths(vectors).tobytes())
        self._count += len(vectors)

    def nearest(self, vector: Vector, least_milli: int, most: int) -> dict[int, int]:
        """Cosines in thousandths, by place: nearest first, and of equals the oldest."""
        if not self._count:
            return {}
        places = self._shortlist(vector)
        rows = np.frombuffer(self._vectors, np.int8).reshape(self._count, -1).take(places, axis=0)
        # Whole numbers this small multiply exactly as floats. With `@`, BLAS would keep threads
        # spinning on the other cores.
        products = np.einsum("tv,v->t", rows, vector.astype(np.float32)).astype(np.float64)
        lengths = np.frombuffer(self._lengths)[places] * _lengths(vector[None])
        milli = np.rint(1000 * products / lengths).astype(np.int64)
        near = np.flatnonzero(milli >= least_milli)
        best = near[np.argsort(-milli[near], kind="stable")[:most]]
        return dict(zip(places[best].tolist(), milli[best].tolist(), strict=True))

    def _shortlist(self, vector: Vector) -> NDArray[np.intp]:
        """The places, in order, of those whose signs differ least from its own."""
        if self._count <= SHORTLIST:
            return np.arange(self._count)
        differing = self._differing_signs(vector)
        most = np.partition(differing, SHORTLIST - 1)[SHORTLIST - 1]
        near = np.flatnonzero(differing <= most)
        return np.sort(near[np.argsort(differing[near], kind="stable")[:SHORTLIST]])

    def _differing_signs(self, vector: Vector) -> NDArray[np.uint16]:
        # The signs of its smallest parts say little of a cosine, so they are not counted.
        sizes = np.abs(vector.astype(np.int16))
        signs, counted = _packed(np.stack([vector > 0, sizes >= np.quantile(sizes, 0.45)]))
        differing = np.zeros(self._count, np.uint16)
        for kept, own, mask in zip(self._signs, signs, counted, strict=True):
            words = np.frombuffer(kept, np.uint64)
            for start in range(0, self._count, _ROWS_A_PASS):
                rows = slice(start, start + _ROWS_A_PASS)
                unlike = words[rows] ^ own
                unlike &= mask
                differing[rows] += np.bitwise_count(unlike)
        return differing


def _packed(bits: NDArray[np.bool_]) -> NDArray[np.uint64]:
    packed = np.packbits(bits, axis=1)
    return np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view(np.uint64)


def _lengths(vectors: Vector) -> NDArray[np.float64]:
    floats = vectors.astype(np.float32)
    squares = np.einsum("tv,tv->t", floats, floats)
    lengths: NDArray[np.float64] = np.sqrt(np.maximum(squares, 1), dtype=np.float64)
    return lengths
