"""All randomness: the world's seed plus a named purpose, through SHA-256.

A hash, unlike `random`, gives the same order in every Python version and whatever order the
items came in.
"""

import hashlib
from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")


def draw(seed: int, *purpose: str | int) -> int:
    return int.from_bytes(_hashed(_label(seed, *purpose)))


def shuffled(
    items: Iterable[Item], seed: int, *purpose: str | int, name: Callable[[Item], str] = str
) -> list[Item]:
    """In the order of `draw(seed, *purpose, name(item))`."""
    start = _label(seed, *purpose, "")
    return sorted(items, key=lambda item: _hashed(start + name(item)))


def sampling_seed(seed: int, *purpose: str | int) -> int:
    # Model servers keep a seed in 32 signed bits, and each retry adds one.
    return draw(seed, "sampling", *purpose) % 2**30


def _label(*parts: str | int) -> str:
    return "\x1f".join(map(str, parts))


def _hashed(label: str) -> bytes:
    return hashlib.sha256(label.encode()).digest()[:16]
