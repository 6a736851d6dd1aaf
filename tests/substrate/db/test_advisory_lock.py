import asyncio
import time

import pytest
from sqlalchemy import make_url

from substrate.db import database
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from tests.support.brokers import until
from tests.support.proxies import cuttable

HOLDERS = """FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND datname = current_database()"""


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


async def test_work_is_interrupted_once_its_lock_is_lost(store):
    async def work():
        async with store.broker.advisory_lock("chat"):
            await store.sql(f"SELECT pg_terminate_backend(pid) {HOLDERS}")
            await asyncio.Future()

    with pytest.raises(DatabaseUnavailable):
        await asyncio.wait_for(work(), 60)


async def test_a_held_lock_does_not_hold_vacuum_back(store):
    async with store.broker.advisory_lock("chat"):
        assert await store.sql(f"SELECT backend_xmin, backend_xid {HOLDERS}") == [(None, None)]


async def test_a_listener_whose_network_goes_silent_is_closed(store, monkeypatch):
    monkeypatch.setattr(database, "LOCK_IDLE_SECONDS", 0.3)
    direct = make_url(store.logins["engine"])
    async with cuttable(direct.port) as (port, cut):
        login = direct.set(port=port).render_as_string(hide_password=False)
        async with Database(login) as through, through.listening(print) as listener:
            cut.set()
            await until(listener.is_closed)
