"""Every view of the mind's health tells the same truth."""

import asyncio
import shutil

import pytest
from sqlalchemy import text

from contract import events
from domains.operations.notifications import Notifier
from domains.operations.watchdog import Watchdog
from substrate.db.log import appending
from tests.support.console import Console, words
from tests.support.store import scripted_settings


@pytest.fixture
async def watchdog(store, visit, clock):
    await store.wake()
    return Watchdog(store.engine, scripted_settings(), store.folders)


@pytest.fixture
def free_mb(monkeypatch):
    def leave(megabytes):
        usage = shutil.disk_usage("/")._replace(total=10**11, free=megabytes * 10**6)
        monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)

    return leave


async def alerts(store):
    await Notifier(store.broker, scripted_settings(), store.folders.home).report()
    return [
        title for (title,) in await store.sql("SELECT title FROM messages WHERE kind = 'alert'")
    ]


async def test_lost_models_show_at_once_and_open_an_incident(watchdog, store, visit, clock):
    await store.submit("Plant a park")
    await watchdog.watch()
    async with appending(store.broker) as log:
        await log.append(events.ModelLost(model="scripted/script-1", reason="unreachable"))
    client = (await Console.by_link(store, visit())).client
    pages = "/", "/status", "/incidents", "/owner", "/owner/incidents"
    for path in (*pages, "/v1/status", "/v1/snapshot", "/healthz"):
        shown = words(await client.get(path))
        assert "cannot reach its models" in shown, path
        assert not any(calm in shown for calm in ("is resting", "Nothing is wrong")), path
    for _ in range(12):
        clock.advance(seconds=10)
        await watchdog.watch()
    assert "The models are down" in await alerts(store)


async def test_a_disk_is_warned_of_before_it_fills_and_its_outage_is_logged_after(
    watchdog, store, visit, clock, free_mb
):
    free_mb(900)
    await watchdog.watch()
    assert await alerts(store) == ["The disk is nearly full"]
    assert (await visit().get("/healthz")).json()["status"] == "degraded"
    free_mb(0)
    assert (await visit().get("/healthz")).status_code == 503
    with pytest.raises(Exception, match="no room"):
        await watchdog.watch()
    clock.advance(seconds=60)
    free_mb(50_000)
    await watchdog.watch()
    assert {"The database is down", "The database is back"} < set(await alerts(store))
    assert (await visit().get("/healthz")).json() == {"status": "ok"}


async def test_the_health_check_does_not_wait_for_a_database_that_hangs(watchdog, store, visit):
    async with store.admin.transaction() as connection, asyncio.timeout(60):
        await connection.execute(text("LOCK presence"))
        assert (await visit().get("/healthz")).status_code == 503
