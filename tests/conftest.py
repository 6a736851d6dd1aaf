import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from human42.stack.embedded import fetch_encoder
from human42.stack.programs import path_with_sandbox
from substrate.gc_tuning import collect_steadily
from substrate.settings.folders import Folders
from substrate.settings.models import Embedded
from tests.support.brokers import Clock, brokers
from tests.support.load import small_roster
from tests.support.market import markets
from tests.support.provider import Provider
from tests.support.store import postgres_server, quiet, scratch_store
from tests.support.visits import visiting
from tests.support.world import OPEN_DOOR, World, scripted_config

# Settings of the developer's own world must not reach the worlds that the tests make.
for name in [name for name in os.environ if name.startswith("HUMAN42_")]:
    if name != "HUMAN42_CACHE":
        del os.environ[name]

# The tests start hundreds of processes, and each would compile the same source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_collection_modifyitems(items):
    """Whole worlds take longest. They go first, so that no worker is left alone with one."""
    collect_steadily()
    items.sort(key=lambda item: item.path.parent.name not in ("chaos", "deploy", "world"))


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with postgres_server(tmp_path_factory.mktemp("postgres")) as url:
        yield url


@pytest.fixture
async def store(postgres, tmp_path):
    async with scratch_store(postgres, tmp_path) as made:
        yield made


@pytest.fixture
async def visit(store):
    """Makes a client of the public side, at some address and under some settings."""
    await store.found()
    return partial(visiting, store)


@pytest.fixture
def provider():
    scripted = Provider()
    yield scripted
    scripted.stop()


@pytest.fixture(scope="session")
def encoder():
    folders = Folders.from_environment()
    with ThreadPoolExecutor() as thread:
        thread.submit(asyncio.run, fetch_encoder(Embedded(), folders, quiet())).result()


@pytest.fixture
async def make_broker(store, provider):
    async with brokers(store, provider) as make:
        yield make


@pytest.fixture
async def make_market(store, provider):
    async with markets(store, provider) as make:
        yield make


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch, "2031-01-01T00:00:00Z")


@pytest.fixture(scope="module")
def shared_provider():
    scripted = Provider()
    yield scripted
    scripted.stop()


@pytest.fixture(scope="module")
def world(shared_provider, tmp_path_factory):
    """One world for a whole file of tests, each of which uses thoughts of its own."""
    small_roster(home := tmp_path_factory.mktemp("world"))
    with World(home, scripted_config(shared_provider), **OPEN_DOOR) as running:
        yield running


@pytest.fixture(scope="session")
def bubblewrap():
    with ThreadPoolExecutor() as thread, pytest.MonkeyPatch.context() as patch:
        fetching = path_with_sandbox(Folders.from_environment().cache, quiet())
        patch.setenv("PATH", thread.submit(asyncio.run, fetching).result())
        yield
