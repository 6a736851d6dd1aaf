"""Builds one world from a seed: an engine, two brokers and the owner, on a new database."""

import asyncio
import random
import time
from collections import Counter
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import asyncpg
import pytest

from domains.committees.seat_steps import SeatSteps
from domains.committees.tick_steps import TickSteps
from domains.decisions.steps import DecisionSteps
from domains.decisions.tools import RecordedTools
from domains.models.service import Broker
from domains.operations.snapshots.archive_upkeep import ArchiveUpkeep
from domains.operations.snapshots.shipping import SnapshotWriter
from domains.thoughts.intake_steps import IntakeSteps
from substrate.db.database import Database
from substrate.git import commands
from substrate.settings.folders import Folders
from substrate.settings.registry import parameters
from tests.simulation import provider as stand_ins
from tests.simulation.audit import Audit
from tests.simulation.connection import Connection
from tests.simulation.processes import Faults, Process, Retries
from tests.simulation.scheduler import LIFE, Scheduler
from tests.simulation.sessions import Sessions
from tests.simulation.work import Work
from tests.support.brokers import entry
from tests.support.store import SITE, scratch_store, scripted_settings

_BEGAN = datetime(2031, 1, 20, tzinfo=UTC)
_STEPS_TO_FINISH = 20_000


class Failed(AssertionError):
    pass


@dataclass(frozen=True)
class Outcome:
    # It covers every event, with its time, ids and digests.
    head: str
    counts: Counter


def simulate(server_url, home, seed, steps):
    """Raises Failed. It runs loops of its own, so none may be running."""
    chance = random.Random(seed)
    scheduler, stack = Scheduler(chance), AsyncExitStack()
    really = scheduler.real_loop.run_until_complete
    try:
        store = really(stack.enter_async_context(scratch_store(server_url, home)))
        store.folders = Folders(home, home / "cache")
        # The scheduler finds deadlocks, at a moment that the seed decides.
        name = store.admin_url.rpartition("/")[2]
        really(store.sql(f"ALTER DATABASE {name} SET deadlock_timeout = '1h'"))
        sessions = Sessions(really(asyncpg.connect(store.admin_url)))
        stack.push_async_callback(sessions.close)
        head = _run(store, scheduler, sessions, chance, seed, steps)
        return Outcome(head, scheduler.counts + Counter(steps=scheduler.steps))
    finally:
        really(stack.aclose())
        scheduler.real_loop.close()


def _run(store, scheduler, sessions, chance, seed, steps):
    def fail(error):
        scheduler.outside(_raise, error)

    settings, clock = _settings(seed, chance), _Clock(scheduler.loop)
    faults = Faults(scheduler, chance)
    provider = stand_ins.Provider(scheduler, chance, faults, fail)
    audit = Audit(store, settings.budget.caps, provider, scheduler.counts)
    retries = Retries(scheduler, chance, faults, audit.is_answered, fail)
    work = Work(scheduler, chance, retries, provider, audit, clock, **_processes(store, settings))
    with _in_place_of_the_outside(scheduler, sessions, faults, provider, clock, seed):
        try:
            scheduler.real_loop.run_until_complete(store.found(settings))
            faults.rate = chance.choice((0.001, 0.002, 0.004))
            scheduler.run(work.run(steps), steps + _STEPS_TO_FINISH)
            return scheduler.real_loop.run_until_complete(audit.conclude(work.words))
        except Exception as error:
            latest = (
                f"  {n} {who} {' '.join(what.split())[:90]}" for n, who, what in scheduler.latest
            )
            raise Failed(
                f"Seed {seed} failed at step {scheduler.steps}: {error!r}\n"
                f'Repeat it with: make simulate ARGS="--seed {seed} --steps {steps}"\n'
                "The latest steps:\n" + "\n".join(latest)
            ) from error
        finally:
            scheduler.close()


def _settings(seed, chance):
    prices = {
        "input_usd_per_mtok": str(stand_ins.INPUT_MICROS),
        "output_usd_per_mtok": str(stand_ins.OUTPUT_MICROS),
    }
    free = [entry("free")] * chance.randint(0, 1)
    shares = {"cognition": 40, "intake": 30, "judging": 1}
    return scripted_settings(
        seed=seed,
        models=[entry(stand_ins.PAID_MODEL, **prices), *free],
        budget={"monthly_usd": chance.choice(("30", "90")), "shares": shares | {"implementer": 0}}
        | chance.choice(({}, {"daily_usd": "0.8"}, {"daily_usd": "2"})),
        committee={"seats": chance.choice((3, 4)), "rounds": chance.choice((0, 1, 1, 2))},
        pool={"promotions_per_tick": chance.randint(1, 3)},
        broker={"backoff_seconds": 0.05, "probe_seconds": 0.5},
        snapshots={"archive_days": 1},
    )


def _processes(store, settings):
    def engine(database):
        return {"ticks": TickSteps(database, parameters(settings), store.folders, SITE)}

    def broker(database):
        broker = Broker(database, settings, store.folders)
        writer = SnapshotWriter(database, settings.snapshots, store.folders)
        return {
            "broker": broker,
            "archive": ArchiveUpkeep(database, settings.snapshots, store.folders, writer),
            "seats": SeatSteps(database, broker),
            "intake": IntakeSteps(database, broker, settings.intake, SITE),
            "decisions": DecisionSteps(database, broker, outside=RecordedTools()),
        }

    def process(name, role, parts):
        # It outlives a crash, with every connection closed, so that its SQL stays compiled.
        database = Database(store.logins[role], connections=8)
        shared = {"database": database, "folders": store.folders}
        return Process(name, lambda: SimpleNamespace(**shared, **parts(database)))

    return {
        "engines": [process("engine", "engine", engine)],
        "brokers": [process(f"broker-{n}", "broker", broker) for n in (1, 2)],
        "owners": [process("owner", "owner", lambda database: {})],
    }


class _Clock:
    """The wall clock. It keeps pace with the loop's, and can skip to another day or month."""

    def __init__(self, loop):
        self._loop, self._began = loop, _BEGAN

    def now(self, zone):
        return self._began + timedelta(seconds=self._loop.time())

    def skip(self, span):
        self._began += span


@contextmanager
def _in_place_of_the_outside(scheduler, sessions, faults, provider, clock, seed):
    real_connect, real_monotonic = asyncpg.connect, time.monotonic

    secrets = [random.Random(f"{name} {seed}") for name in ("founding", "simulated")]

    def is_simulated():
        return asyncio._get_running_loop() is scheduler.loop

    async def connect(dsn, **options):
        if not is_simulated():
            return await real_connect(dsn, **options)
        (life := LIFE.get()).require_alive()
        session = await scheduler.outside(sessions.take, dsn)
        life.process.connections.append(new := Connection(scheduler, sessions, faults, session))
        return new

    def monotonic():
        return scheduler.loop.time() if is_simulated() else real_monotonic()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(asyncpg, "connect", connect)
        patch.setattr(time, "monotonic", monotonic)
        patch.setattr("substrate.db.log.datetime", clock)
        # Behind `secrets`, and so behind every id, salt and jitter.
        patch.setattr(random, "_urandom", lambda size: secrets[is_simulated()].randbytes(size))
        patch.setattr("domains.models.service.ChatServer", lambda *settings: provider)
        for name in ("embed", "embed_personas"):
            patch.setattr(f"substrate.encoder.embedder.Embedder.{name}", getattr(stand_ins, name))
        # A world this young would never fill a pack, or a file of the archive.
        patch.setattr("domains.budget.packs._PACK_CALLS", 20)
        patch.setattr("domains.budget.packs.FAILOVER_TICKS", 1)
        patch.setattr("domains.operations.snapshots.archiving.FILE_PACKS", 2)
        for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
            patch.setitem(commands._ISOLATED, name, _BEGAN.isoformat())
        yield


async def _raise(error):
    raise error
