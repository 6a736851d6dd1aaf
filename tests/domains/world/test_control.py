"""Holds and incidents, on the real database and the real broker."""

import asyncio
from datetime import timedelta

import pytest
from sqlalchemy import text

from contract.errors import InvalidRequest, Unavailable
from domains.operations.heartbeat import Heartbeat
from domains.operations.verify import verify
from domains.operations.watchdog import Watchdog
from domains.world import service as world
from domains.world.pause_guard import Held, PauseGuard
from domains.world.queries import open_incidents, show_presence
from substrate.db.database import Database
from substrate.kill_switch import killed_at, set_kill_switch
from tests.support.brokers import PAID, charges, moderate, until
from tests.support.outside import WebService, saved
from tests.support.provider import Gate
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings
from tests.support.task_driver import task_driver

QUEUES = ("engine", "broker", "broker-intake", "runner")


async def held(store):
    pause_guard = PauseGuard(store.gate, store.folders)
    return [queue for queue in QUEUES if await pause_guard.holding(queue)]


async def open_now(store):
    async with store.api.autocommit() as connection:
        return [(each.kind, each.subject) for each in await open_incidents(connection)]


async def present(store, *processes):
    async with store.admin.transaction() as connection:
        await connection.execute(text("DELETE FROM presence"))
        for process in processes:
            await show_presence(connection, process)


@pytest.mark.parametrize("typed", ["", "30", "0s", "-5m", "31d", "1.5h", "٣m", "9" * 99 + "s"])
def test_a_pause_needs_a_sound_length(typed):
    assert world.duration_of("1h 30M") == timedelta(minutes=90)
    with pytest.raises(InvalidRequest):
        world.duration_of(typed)


async def test_a_kill_stops_calls_that_are_queued_or_already_reserved(make_broker, store, provider):
    broker = await make_broker(server={"concurrency": 1}, **PAID)
    provider.script("moderation", gate := Gate(0))
    calls = asyncio.gather(
        *(moderate(broker, f"key-{n}") for n in range(4)), return_exceptions=True
    )
    await until(gate.holding.is_set)
    set_kill_switch(store.folders)
    gate.open()
    assert sorted(isinstance(each, Held) for each in await calls) == [False, True, True, True]
    async with Database("postgresql://nobody@/none?host=/nonexistent") as down:
        assert await PauseGuard(down, store.folders).holding("broker")

    await world.resume_all(store.owner, store.folders)
    async with store.admin.transaction() as ledger:
        await ledger.execute(text("SELECT pg_advisory_xact_lock(hashtext('ledger'))"))
        reserving = asyncio.create_task(moderate(broker, "reserving"))
        while not await store.sql("SELECT 1 FROM pg_locks WHERE NOT granted"):
            await asyncio.sleep(0.02)
        set_kill_switch(store.folders)
    with pytest.raises(Held):
        await reserving
    assert len(provider.calls) == 1
    assert (await charges(store))[1:] == [("lost", 0)]


async def test_a_check_that_the_runner_has_yet_to_begin_is_held_too(store, provider):
    async with task_driver(store, provider) as mind:
        await world.pause(store.owner, "runner", timedelta(hours=1))
        with pytest.raises(Held):
            await mind.patched("Calm the amygdala", "urgency: 3", "urgency: 1")


async def test_a_pause_holds_what_it_names_until_it_expires(store, clock):
    await store.found()
    await world.pause(store.owner, "broker", timedelta(hours=1))
    assert await held(store) == ["broker", "broker-intake"]
    await world.pause(store.owner, None, timedelta(days=1))
    await world.pause(store.owner, None, timedelta(minutes=10))
    assert await held(store) == list(QUEUES)
    for role in ("engine", "broker"):
        await store.sql("UPDATE incidents SET until = since", role)
    clock.advance(minutes=11)
    assert await held(store) == ["broker", "broker-intake"]
    clock.advance(hours=1)
    assert await held(store) == []

    # A switch thrown while the database was down is logged once, and then holds other hosts too.
    set_kill_switch(store.folders)
    for database in (store.engine, store.broker):
        await Watchdog(database, scripted_settings(), store.folders).watch()
    assert len(await store.events("mind.killed")) == 1
    clock.advance(days=400)
    assert await open_now(store) == [("killed", None)]
    await world.resume_all(store.owner, store.folders)
    assert (await held(store), killed_at(store.folders)) == ([], None)
    async with store.owner.snapshot() as connection:
        await verify(connection, rebuild=True)


async def test_the_watchdog_measures_progress_and_the_heartbeat_follows_it(store, provider, clock):
    settings = scripted_settings(
        provider.url,
        server={"timeout_seconds": 3600},
        committee={"seats": 3},
        watchdog={"look_seconds": 3600, "floor_seconds": 3000},
    )

    def watchdog(database=store.engine):
        return Watchdog(database, settings, store.folders)

    async def after(minutes, *, running=("engine", "broker")):
        clock.advance(minutes=minutes)
        await present(store, *running)
        await asyncio.gather(*(each.watch() for each in watchdogs))
        before = len(monitor.taken)
        await heart.beat()
        return await open_now(store), len(monitor.taken) > before

    await store.found(settings)
    watchdogs = [watchdog(), watchdog(store.broker)]
    with WebService() as monitor:
        url_file = saved(store.folders.home, "beat", f"{monitor.url}/ping/s3cret")
        heart = Heartbeat(store.broker, store.folders.home, url_file)
        async with stepped_world(store, settings) as stepped:
            await store.pool("Plant a park")
            seats = await stepped.convene()
            assert await after(0) == ([], True)

            provider.script("vote", slow := Gate(0))
            voting = asyncio.create_task(stepped.seat_steps.vote(seats[0]))
            await until(slow.holding.is_set)
            assert await after(20) == ([], True)
            slow.open()
            await voting
            assert await after(4) == ([], True)
            assert await after(2) == ([("stall", "1")], False)
            # One that has only just started has no grounds to close it.
            await watchdog().watch()
            assert await after(30) == ([("floor", None), ("stall", "1")], False)
            for seat in seats[1:]:
                await stepped.seat_steps.vote(seat)
            assert await after(0) == ([("floor", None)], False)
            await stepped.close(seats)
        assert await after(0) == ([], True)
        assert len(await store.events("incident.opened", "incident.closed")) == 4

        assert await after(3, running=["engine"]) == ([("outage", "broker")], False)
        await world.pause(store.owner, None, timedelta(hours=1))
        assert await after(1) == ([("paused", None)], True)
        monitor.status = 404
        with pytest.raises(Unavailable, match="did not take the heartbeat") as refused:
            await heart.beat()
        assert "s3cret" not in str(refused.value)
