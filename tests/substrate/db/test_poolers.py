"""Behind a real PgBouncer, the database either works or is refused with the reason."""

import asyncio
import ssl
import subprocess
import sys

import pytest
from sqlalchemy import make_url, text

from contract.errors import InvalidRequest
from substrate.db import poolers
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.db.provision import provision
from tests.support.brokers import until
from tests.support.pgbouncer import carrying_statements, pgbouncer, version
from tests.support.store import empty_database

pytestmark = pytest.mark.slow

NAME_OF_A_STATEMENT = """
import asyncio, sys
from substrate.db.connecting import Connector

async def main():
    print((await (await Connector(sys.argv[1]).connect()).prepare("SELECT 1")).get_name())

asyncio.run(main())
"""


@pytest.fixture
def impatient(monkeypatch):
    """For a test in which nothing will ever be heard."""
    monkeypatch.setattr(poolers, "HEARING_SECONDS", 0.2)


@pytest.fixture
def transactions(store):
    if version() < (1, 21):
        pytest.skip("this PgBouncer cannot carry prepared statements")
    with pgbouncer(store.admin_url, pool_mode="transaction", **carrying_statements(500)) as pooler:
        yield pooler


async def hears_an_event(login, store):
    heard = asyncio.Queue()
    async with Database(login) as database, database.listening(heard.put_nowait):
        await store.sql("SELECT pg_notify('events', 'news')")
        return await asyncio.wait_for(heard.get(), 60) == "news"


async def test_session_mode_needs_nothing_more(store):
    with pgbouncer(store.admin_url) as pooler:
        logins = await provision(pooler.url(), "secret")
        assert await hears_an_event(logins["engine"], store)


async def test_a_new_database_is_set_up_through_it_although_that_shuts_strangers_out(postgres):
    with pgbouncer(await empty_database(postgres)) as pooler:
        logins = await provision(pooler.url(), "secret")
        async with Database(logins["api"]) as database, database.autocommit() as connection:
            assert await connection.scalar(text("SELECT count(*) FROM events")) == 0


async def test_a_certificate_for_another_name_is_refused(store):
    with pgbouncer(store.admin_url) as pooler, pytest.raises(DatabaseUnavailable) as raised:
        await provision(pooler.url(host="localhost"), "secret")
    assert isinstance(raised.value.__cause__, ssl.SSLCertVerificationError)


async def test_transaction_mode_works_with_a_direct_address(store, transactions):
    logins = await provision(transactions.url(direct=transactions.session_pool), "secret")
    assert await hears_an_event(logins["engine"], store)


async def test_transaction_mode_is_refused_without_one(transactions, impatient):
    with pytest.raises(InvalidRequest, match=r"drops notifications\. Add direct=HOST:PORT"):
        await provision(transactions.url(), "secret")


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"pool_mode": "statement"}, "refused a transaction .*statement pooling"),
        ({"auth_user": ""}, "refused the engine's new login .*set auth_user"),
    ],
)
async def test_a_pooler_that_cannot_serve_is_refused(store, settings, told):
    with (
        pgbouncer(store.admin_url, **settings) as pooler,
        pytest.raises(InvalidRequest, match=told),
    ):
        await provision(pooler.url(), "secret")


async def test_a_pooler_that_makes_every_login_the_superuser_is_refused(store):
    with (
        pgbouncer(store.admin_url, "user=postgres", store.logins.values(), auth_user="") as pooler,
        pytest.raises(InvalidRequest, match="logs every process in as postgres"),
    ):
        await provision(pooler.url(), "secret")


async def test_a_pooler_that_loses_statements_is_refused_each_time(store, impatient):
    with pgbouncer(store.admin_url, pool_mode="transaction", **carrying_statements(0)) as pooler:
        for _ in range(2):
            with pytest.raises(InvalidRequest, match="max_prepared_statements"):
                await provision(pooler.url(direct=pooler.session_pool), "secret")


async def test_a_listener_notices_when_the_mode_is_changed_under_it(store, monkeypatch):
    with pgbouncer(store.admin_url) as pooler:
        login = pooler.url(store.logins["engine"])
        async with Database(login) as database, database.listening(print) as listener:
            monkeypatch.setattr(poolers, "HEARING_SECONDS", 0.2)
            pooler.reload(pool_mode="transaction")
            await until(listener.is_closed)
        with pytest.raises(DatabaseUnavailable, match="drops notifications"):
            await hears_an_event(login, store)


async def test_a_lock_has_one_holder_on_shared_sessions(store):
    with pgbouncer(store.admin_url, pool_mode="transaction") as pooler:
        async with Database(pooler.url(store.logins["engine"])) as database:
            async with (
                database.advisory_lock("work") as first,
                database.advisory_lock("work") as second,
            ):
                assert (first, second) == (True, False)
            async with database.advisory_lock("work") as later:
                assert later


async def test_a_server_lost_behind_the_pooler_is_an_outage_and_then_back(store):
    with pgbouncer(store.admin_url) as pooler:
        async with Database(pooler.url()) as database:
            with pytest.raises(DatabaseUnavailable):
                async with database.transaction() as connection:
                    await connection.execute(text("SELECT pg_terminate_backend(pg_backend_pid())"))
            async with database.transaction() as connection:
                assert await connection.scalar(text("SELECT 1")) == 1


def test_two_processes_never_give_their_statements_one_name(postgres):
    command = [sys.executable, "-c", NAME_OF_A_STATEMENT, postgres]
    assert subprocess.check_output(command) != subprocess.check_output(command)


@pytest.mark.parametrize("place", ["db", "db:99999", "db:5432/a/b", "postgresql://db:5432"])
def test_a_direct_address_that_is_none_is_refused(place):
    address = make_url("postgresql://localhost/world").update_query_dict({"direct": place})
    with pytest.raises(InvalidRequest, match="direct=HOST:5432"):
        Database(address.render_as_string())
