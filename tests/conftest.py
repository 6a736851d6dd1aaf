import asyncio
import inspect
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache, partial

import httpcore2
import pytest

from contract.shape import rfc3339
from human42.stack.embedded import fetch_encoder
from human42.stack.programs import path_with_sandbox
from substrate.db.log import Log
from substrate.gc_tuning import collect_steadily
from substrate.git import commands
from substrate.settings.folders import Folders
from substrate.settings.models import Embedded
from tests.support.brokers import Clock, brokers
from tests.support.callers import served_api
from tests.support.gitea import Hosted, gitea
from tests.support.load import small_roster
from tests.support.market import markets
from tests.support.minio import Bucket, minio
from tests.support.provider import Provider
from tests.support.shared_store import SharedStore
from tests.support.store import postgres_server, quiet
from tests.support.temporal_server import temporal_server
from tests.support.visits import visiting
from tests.support.world import NO_LIMITS, World, scripted_config
from workers.namespace import prepare_namespace
from workers.temporal import connect

# Settings of the developer's own world must not reach the worlds that the tests make.
for name in [name for name in os.environ if name.startswith("HUMAN42_")]:
    if name != "HUMAN42_CACHE":
        del os.environ[name]

# The tests start hundreds of processes, and each would compile the same source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

World.forks_commands = True
# Every HTTP client would read the authorities' certificates again.
_read_authorities = cache(lambda variables, **options: _default_ssl_context(**options))
_default_ssl_context = httpcore2.default_ssl_context
httpcore2.default_ssl_context = lambda **options: _read_authorities(
    (os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")), **options
)

pytest.register_assert_rewrite("tests.support.program_runners")


def pytest_collection_modifyitems(items):
    """Whole worlds take longest. They go first, so that no worker is left alone with one."""
    collect_steadily()
    longest = ("simulation", "chaos", "deploy", "world")
    items.sort(key=lambda item: item.path.parent.name not in longest)


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with postgres_server(tmp_path_factory.mktemp("postgres")) as url:
        yield url


@pytest.fixture(scope="session")
async def shared_store(postgres):
    async with aclosing(SharedStore(postgres)) as shared:
        yield shared


@pytest.fixture
async def store(shared_store, tmp_path):
    earlier = asyncio.all_tasks()
    yield await shared_store.lend(tmp_path)
    # All tests share one event loop, so what this one left running is ended here.
    if left := asyncio.all_tasks() - earlier - {asyncio.current_task()}:
        for task in left:
            task.cancel()
        await asyncio.wait(left)
    await shared_store.take_back()


@pytest.fixture(scope="session")
async def temporal(tmp_path_factory):
    """A client of one server, for tests that run their workers in process."""
    async with temporal_server(tmp_path_factory.mktemp("temporal")) as server:
        await prepare_namespace(client := await connect(server.address, "default"), None)
        yield client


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
async def api(store, provider):
    """The api on a real port, with a committee that sits when the test says so."""
    async with served_api(store, provider) as served:
        yield served


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch, "2031-01-01T00:00:00Z")


@pytest.fixture(scope="session")
def gitea_server():
    with gitea("mind") as server:
        yield server


@pytest.fixture
def hosted(gitea_server, tmp_path):
    repository = Hosted(gitea_server, tmp_path / "hosted.git")
    yield repository
    repository.stop()


@pytest.fixture(scope="session")
def minio_url(tmp_path_factory):
    with minio(tmp_path_factory.mktemp("minio")) as url:
        yield url


@pytest.fixture
async def bucket(store, minio_url, monkeypatch):
    """A bucket's name and key, for the snapshots of the `store`. It is not yet created."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    await store.found()
    return Bucket(store, minio_url)


@pytest.fixture
def todays_clock(monkeypatch):
    """For a test with a real server, which keeps the real time."""
    return Clock(monkeypatch, rfc3339(datetime.now(UTC)))


@pytest.fixture(scope="module")
def shared_provider():
    scripted = Provider()
    yield scripted
    scripted.stop()


@pytest.fixture(scope="module")
def world(shared_provider, tmp_path_factory):
    """One world for a whole file of tests, each of which uses thoughts of its own."""
    small_roster(home := tmp_path_factory.mktemp("world"))
    with World(home, scripted_config(shared_provider), **NO_LIMITS) as running:
        yield running


@pytest.fixture(scope="session")
def bubblewrap():
    with ThreadPoolExecutor() as thread, pytest.MonkeyPatch.context() as patch:
        fetching = path_with_sandbox(Folders.from_environment().cache, quiet())
        patch.setenv("PATH", thread.submit(asyncio.run, fetching).result())
        yield


@pytest.fixture(autouse=True)
def no_git_under_the_logs_lock(monkeypatch):
    """Every writer would wait for it. A restore, which has the database to itself, is exempt."""
    holder, lock, command = ContextVar("holder", default=None), Log.lock, commands.git_command
    offences = []

    async def noting_lock(connection):
        if inspect.currentframe().f_back.f_code.co_name != "restore_into":
            holder.set(connection)
        return await lock(connection)

    def checked_command(repository, *arguments):
        if (held := holder.get()) and not held.closed and held.in_transaction():
            offences.append(arguments[0])
        return command(repository, *arguments)

    monkeypatch.setattr(Log, "lock", noting_lock)
    monkeypatch.setattr(commands, "git_command", checked_command)
    yield
    assert offences == []
