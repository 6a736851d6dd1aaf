import asyncio

import pytest

from substrate.db.batches import Batches
from substrate.db.connecting import DatabaseUnavailable


async def test_what_arrives_during_one_batch_makes_the_next():
    batches, begun = [], asyncio.Event()

    async def double(numbers):
        batches.append(numbers)
        begun.set()
        await asyncio.sleep(0)
        return [2 * number for number in numbers]

    doubling = Batches(double)
    first = doubling.add(1)
    await begun.wait()
    assert await asyncio.gather(first, doubling.add(2), doubling.add(3)) == [2, 4, 6]
    assert batches == [[1], [2, 3]]


async def test_a_batch_that_never_ends_fails_and_lets_the_next_go(store):
    async def sleep(seconds):
        await store.sql("SELECT pg_sleep(:seconds)", "broker", seconds=max(seconds))
        return seconds

    sleeping = Batches(sleep, longest_seconds=5)
    with pytest.raises(DatabaseUnavailable):
        await sleeping.add(3600)
    assert await sleeping.add(0) == 0
