"""Connections and transactions, with every kind of lost connection under one name."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from copy import copy
from typing import Any, Self, TypeVar

import asyncpg
from sqlalchemy import event, exc, make_url, text
from sqlalchemy.engine import AdaptedConnection
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from contract.errors import Unavailable
from substrate.waiting import is_set_within

Read = TypeVar("Read")

_CONNECT_TIMEOUT_SECONDS = 5
_POOL_TIMEOUT_SECONDS = 15
LOCK_IDLE_SECONDS: float = 30
_OUT_OF_RESOURCES = "53"
# asyncpg would send these to the server as settings, which would refuse the connection.
_LIBPQ_ONLY = (
    *("channel_binding", "connect_timeout", "fallback_application_name", "gssencmode"),
    *("keepalives", "keepalives_count", "keepalives_idle", "keepalives_interval"),
    *("load_balance_hosts", "require_auth", "sslcompression", "sslsni", "tcp_user_timeout"),
)
_DRIVERS_ERRORS = (
    OSError,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
)
_ACT_FOR = text("SELECT set_config('human42.account', :account, true)")


class DatabaseUnavailable(Unavailable):
    def __init__(self, trouble: str = "is not answering") -> None:
        super().__init__(f"The database {trouble}.", "Try again in a moment.", commands=["doctor"])


class Database:
    def __init__(self, url: str, *, connections: int = 2) -> None:
        # asyncpg reads the address itself, so that libpq's options (sslmode and such) work.
        address = make_url(url).set(drivername="postgresql").difference_update_query(_LIBPQ_ONLY)
        self._tls: dict[str, ssl.SSLContext] = {}
        if address.query.get("sslrootcert") == "system":
            address = address.difference_update_query(["sslrootcert", "sslmode"])
            self._tls["ssl"] = ssl.create_default_context()
        self._dsn = address.render_as_string(hide_password=False)
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connect,
            pool_size=connections,
            max_overflow=0,
            pool_timeout=_POOL_TIMEOUT_SECONDS,
            hide_parameters=True,
        )
        event.listen(self._engine.sync_engine, "checkout", _refuse_if_closed)
        self._account: str | None = None

    def acting_for(self, account: str) -> Self:
        """The same connections, on which a transaction also reaches what is that account's own."""
        scoped = copy(self)
        scoped._account = account
        return scoped

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._engine.dispose()

    @asynccontextmanager
    async def transaction(self, **options: Any) -> AsyncIterator[AsyncConnection]:
        try:
            async with self._engine.connect() as connection:
                if options:
                    await connection.execution_options(**options)
                async with connection.begin():
                    if self._account:
                        await connection.execute(_ACT_FOR, {"account": self._account})
                    yield connection
        except exc.DBAPIError as error:
            if error.connection_invalidated:
                raise DatabaseUnavailable from error
            if str(getattr(error.orig, "sqlstate", "")).startswith(_OUT_OF_RESOURCES):
                raise DatabaseUnavailable("is out of disk space or memory") from error
            raise
        except (ConnectionError, exc.TimeoutError, asyncpg.InternalClientError) as error:
            raise DatabaseUnavailable from error

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[AsyncConnection]:
        """Every query in it sees the same moment of the log."""
        async with self.transaction(isolation_level="REPEATABLE READ") as connection:
            yield connection

    def autocommit(self) -> AbstractAsyncContextManager[AsyncConnection]:
        """For reads that need not agree with each other, without a transaction's round trips."""
        return self.transaction(isolation_level="AUTOCOMMIT")

    @asynccontextmanager
    async def listening(
        self, on_event: Callable[[str], None], channel: str = "events"
    ) -> AsyncIterator[asyncpg.Connection]:
        """Calls `on_event` with each committed event's type, while the connection lasts."""
        connection = await self._connect()
        try:
            try:
                await connection.add_listener(channel, lambda *notice: on_event(notice[-1]))
            except _DRIVERS_ERRORS as error:
                raise DatabaseUnavailable from error
            yield connection
        finally:
            connection.terminate()

    @asynccontextmanager
    async def advisory_lock(self, work: str, *, wait: bool = False) -> AsyncIterator[bool]:
        """Whether no other process is at that work. The claim ends if the process dies or hangs."""
        claim = "true FROM pg_advisory_lock" if wait else "pg_try_advisory_lock"
        connection, ending = await self._connect(), asyncio.Event()

        async def show_life() -> None:
            while not ending.is_set():
                await is_set_within(ending, LOCK_IDLE_SECONDS / 6)
                await connection.execute("SELECT")

        try:
            await connection.execute(f"SET idle_session_timeout = {int(1000 * LOCK_IDLE_SECONDS)}")
            claimed = await connection.fetchval(f"SELECT {claim}(hashtext($1))", work)
            showing = asyncio.create_task(show_life())
            try:
                yield claimed
            finally:
                ending.set()
                await asyncio.gather(showing, return_exceptions=True)
            # The server takes a moment to notice a closed connection.
            await connection.execute("SELECT pg_advisory_unlock_all()")
        except (asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            if connection.is_closed():
                raise DatabaseUnavailable from error
            raise
        finally:
            connection.terminate()

    async def _connect(self) -> asyncpg.Connection:
        try:
            return await asyncpg.connect(self._dsn, timeout=_CONNECT_TIMEOUT_SECONDS, **self._tls)
        except _DRIVERS_ERRORS as error:
            raise DatabaseUnavailable from error


async def promptly(reading: Coroutine[Any, Any, Read], seconds: float) -> Read:
    """A frozen server would hang the cleaning up too, so a late query is not waited for."""
    task = asyncio.create_task(reading)
    if not (await asyncio.wait([task], timeout=seconds))[0]:
        task.cancel()
        raise DatabaseUnavailable
    return task.result()


def _refuse_if_closed(connection: AdaptedConnection, *_: object) -> None:
    """The driver hears a server hang up while it idles, which spares a ping before each use."""
    if connection.driver_connection.is_closed():
        raise exc.DisconnectionError


async def driver_of(connection: AsyncConnection) -> asyncpg.Connection:
    """For COPY. It shares the connection's transaction, once that has run a statement."""
    return (await connection.get_raw_connection()).driver_connection
