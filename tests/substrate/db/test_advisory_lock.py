import asyncio
import time

import pytest

from substrate.db import database
from substrate.db.database import DatabaseUnavailable


async def test_a_holder_that_works_keeps_the_lock_and_one_that_hangs_loses_it(store, monkeypatch):
    monkeypatch.setattr(database, "LOCK_IDLE_SECONDS", 1)

    async def is_free():
        async with store.owner.advisory_lock("work") as claimed:
            return claimed

    async def hold():
        async with store.engine.advisory_lock("work", wait=True):
            await asyncio.sleep(1.5)
            free.append(await is_free())
            time.sleep(1.5)
            free.append(await is_free())

    free = []
    with pytest.raises(DatabaseUnavailable):
        await hold()
    assert free == [False, True]
