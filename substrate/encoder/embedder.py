"""Embeds text for memory, once the encoder has been downloaded."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Final

import numpy as np
from numpy.typing import NDArray

from contract.text import Untrusted
from substrate.settings.folders import is_filled

if TYPE_CHECKING:
    from substrate.encoder.minilm import Encoder

DIMENSIONS: Final = 384
_THREADS: Final = min(os.cpu_count() or 1, 4)
_BATCH: Final = 16 * _THREADS


@cache
def shared_encoder(folder: Path) -> "Encoder":
    # Imported here, so that a process that never embeds never loads the runtime.
    from substrate.encoder.minilm import Encoder

    return Encoder(folder)


class Embedder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._one_at_a_time = asyncio.Lock()

    async def embed(self, text: Untrusted) -> NDArray[np.int8] | None:
        if not is_filled(self._folder):
            return None
        async with self._one_at_a_time:
            return await asyncio.to_thread(_vector, self._folder, text.unquoted)

    async def embed_personas(
        self, personas: Mapping[str, Untrusted]
    ) -> dict[str, NDArray[np.int8]]:
        """By agent. Only personas are cached, because the cache outlives a redaction."""
        if not is_filled(self._folder):
            return {}
        async with self._one_at_a_time:
            return await asyncio.to_thread(
                lambda: {n: _cached(self._folder, text.unquoted) for n, text in personas.items()}
            )

    async def embed_all(self, texts: Sequence[str]) -> NDArray[np.int8] | None:
        """A few at a time, so that a thought never waits long behind a large document."""
        if not (texts and is_filled(self._folder)):
            return None
        # Logs and boilerplate repeat whole passages.
        distinct, vectors = list(dict.fromkeys(texts)), {}

        def fill(some: Sequence[str]) -> None:
            for text in some:
                vectors[text] = _vector(self._folder, text)

        await asyncio.to_thread(shared_encoder, self._folder)
        for start in range(0, len(distinct), _BATCH):
            batch = distinct[start : start + _BATCH]
            async with self._one_at_a_time:
                await asyncio.gather(
                    *(asyncio.to_thread(fill, batch[n::_THREADS]) for n in range(_THREADS))
                )
        return np.stack([vectors[text] for text in texts])


def _vector(folder: Path, text: str) -> NDArray[np.int8]:
    (floats,) = shared_encoder(folder).embed([text])
    rounded: NDArray[np.int8] = np.rint(127 * floats / np.abs(floats).max()).astype(np.int8)
    return rounded


_cached = lru_cache(maxsize=256)(_vector)
