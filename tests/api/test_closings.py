import asyncio

import asyncpg

from api import closings
from api.closings import Closings


async def test_a_connection_that_is_lost_before_it_listens_is_made_again(store, monkeypatch):
    add_listener, tries = asyncpg.Connection.add_listener, []

    async def lost_at_first(connection, *arguments):
        tries.append(pid := connection.get_server_pid())
        if len(tries) == 1:
            await store.sql("SELECT pg_terminate_backend(:pid, 5000)", pid=pid)
        await add_listener(connection, *arguments)

    monkeypatch.setattr(asyncpg.Connection, "add_listener", lost_at_first)
    monkeypatch.setattr(closings, "_RECONNECT_SECONDS", 0)
    with Closings(store.api).watching("one that is not open") as closed:
        await asyncio.wait_for(closed.wait(), 20)
    assert len(tries) == 2
