"""The owner learns when the disk will be full, and is warned while there is still time."""

import shutil

import pytest

from contract.wording.recovery_wording import disk_state
from domains.operations.disk_forecast import read_disk_forecast, sample_disk
from domains.operations.notifications import Notifier
from domains.operations.watchdog import Watchdog
from tests.support.console import Console
from tests.support.store import scripted_settings

MB = 10**6


@pytest.fixture
def hourly(store, clock, monkeypatch):
    usage = shutil.disk_usage("/")

    async def read(free_mb, total_mb=100_000):
        for each in free_mb:
            left = usage._replace(total=total_mb * MB, free=each * MB)
            monkeypatch.setattr(shutil, "disk_usage", lambda path, left=left: left)
            clock.advance(hours=1)
            await sample_disk(store.broker, store.folders)
        async with store.owner.snapshot() as connection:
            return disk_state(await read_disk_forecast(connection))

    return read


async def test_the_forecast_follows_the_trend_and_not_what_comes_and_goes(store, hourly, clock):
    assert await hourly([50_000]) == (
        "50.0 GB free. Its growth will be known after a few hours of running."
    )
    assert await hourly([50_000] * 5 + [41_000]) == "41.0 GB free, and not filling."
    clock.advance(days=8)
    falling = [24_100 - 10 * hour - (3000 if hour == 7 else 0) for hour in range(11)]
    assert await hourly(falling) == "24.0 GB free. At 240 MB a day, it will be full in 100 days."
    assert await hourly([923_990], total_mb=1_000_000) == (
        "924.0 GB free. At 240 MB a day, it will be full in 10 years."
    )
    assert await store.sql("SELECT 1 FROM unshipped WHERE table_name = 'disk_samples'") == []


async def test_an_incident_is_open_while_the_end_is_near(store, hourly, visit):
    await store.found()
    await store.wake()
    settings = scripted_settings(daydream={"enabled": False})

    async def alerts():
        await Watchdog(store.engine, settings, store.folders).watch()
        await Notifier(store.broker, settings, store.folders.home).report()
        sent = await store.sql("SELECT title FROM messages WHERE title ~ 'disk' ORDER BY number")
        return [title for (title,) in sent]

    await hourly(range(12_000, 9_600, -100))
    assert await alerts() == []
    await hourly([9_600])
    assert await alerts() == ["The disk is filling up"]
    console = await Console.by_link(store, visit())
    assert "At 2.4 GB a day, it will be full in 4 days." in await console.read("")
    assert "GB" not in (await visit().get("/status")).text
    await hourly([24_000])
    assert await alerts() == ["The disk is filling up"]
    await hourly([60_000])
    assert await alerts() == ["The disk is filling up", "The disk has room again"]
