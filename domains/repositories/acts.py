"""One thing that a repository is due."""

from collections.abc import Awaitable, Callable, Hashable
from typing import NamedTuple

from substrate.forges.forge import Forge


class RepositoryAct(NamedTuple):
    # What it is set aside by, if the forge refuses it.
    key: Hashable
    do: Callable[[Forge], Awaitable[None]]
