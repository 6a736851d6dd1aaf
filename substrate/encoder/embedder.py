"""Embeds text for memory, once the encoder has been downloaded."""

import asyncio
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from contract.text import Untrusted
from substrate.settings.folders import is_filled

if TYPE_CHECKING:
    from substrate.encoder.minilm import Encoder


@cache
def shared_encoder(folder: Path) -> "Encoder":
    # Imported here, so that a process that never embeds never loads the runtime.
    from substrate.encoder.minilm import Encoder

    return Encoder(folder)


class Embedder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._one_at_a_time = asyncio.Lock()

    async def embed(self, text: Untrusted, *, cached: bool = False) -> NDArray[np.int8] | None:
        """The cache outlives a redaction, so it is only for the agents' personas."""
        if not is_filled(self._folder):
            return None
        async with self._one_at_a_time:
            return await asyncio.to_thread(
                _cached if cached else _vector, self._folder, text.unquoted
            )


def _vector(folder: Path, text: str) -> NDArray[np.int8]:
    (floats,) = shared_encoder(folder).embed([text])
    rounded: NDArray[np.int8] = np.rint(127 * floats / np.abs(floats).max()).astype(np.int8)
    return rounded


_cached = lru_cache(maxsize=256)(_vector)
