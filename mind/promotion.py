"""Which ideas leave the pool this tick: for a committee, or for good."""

from collections.abc import Collection, Mapping, Sequence
from itertools import repeat
from typing import Final

import numpy as np

from contract.parameters import PoolRules
from mind.pool import UNPAID, PoolColumns

# Bounds one tick's events and signals; a larger overflow drains over the next ticks.
MAX_EXPIRIES_PER_TICK: Final = 500


def promote(
    pool: PoolColumns,
    salience: Sequence[int],
    *,
    tick: int,
    count: int,
    promotions_so_far: int,
    last_served: Mapping[str, int],
    rules: PoolRules,
    gone: Collection[int] = (),
) -> list[int]:
    """Places in the pool, in the order of their promotion."""
    waiting = pool.eligible_tick <= tick
    waiting[list(gone)] = False
    senders = np.array(pool.sender, object)
    served = np.fromiter(map(last_served.get, pool.sender, repeat(0)), np.int64, len(senders))
    by_turn = pool.daydream, served, -np.array(salience, np.int64)

    def next_in_turn() -> int:
        paid = waiting & (pool.hastened != UNPAID)
        places, ranks = (paid, [pool.hastened]) if paid.any() else (waiting, by_turn)
        first = np.flatnonzero(places)
        for rank in ranks:
            first = first[rank[first] == rank[first].min()]
        return int(first[0])

    promoted: list[int] = []
    while waiting.any() and len(promoted) < count:
        number = promotions_so_far + len(promoted) + 1
        place = int(waiting.argmax()) if number % rules.oldest_every == 0 else next_in_turn()
        waiting[place] = False
        served[senders == senders[place : place + 1]] = number
        promoted.append(place)
    return promoted


def overflow(
    salience: Sequence[int], leaving: Collection[int], rules: PoolRules, paid: Collection[int] = ()
) -> list[int]:
    """The least salient past the pool's size, paid ones last. Of equals, the oldest stays."""
    if len(salience) - len(set(leaving)) <= rules.size:
        return []
    staying = [place for place in range(len(salience)) if place not in leaving]
    excess = min(len(staying) - rules.size, MAX_EXPIRIES_PER_TICK)
    staying.sort(key=lambda place: (place in paid, salience[place], -place))
    return sorted(staying[:excess])
