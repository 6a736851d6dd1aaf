"""Connections and transactions, with every kind of lost connection under one name."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from copy import copy
from typing import Any, Self, TypeVar

import asyncpg
from sqlalchemy import event, exc, text
from sqlalchemy.engine import AdaptedConnection
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from substrate.db.connecting import DRIVERS_ERRORS, Connector, DatabaseUnavailable
from substrate.db.poolers import require_hearing
from substrate.waiting import is_set_within

Read = TypeVar("Read")

_POOL_TIMEOUT_SECONDS = 15
LOCK_IDLE_SECONDS: float = 30
_OUT_OF_RESOURCES = "53"
_NOTIFY = text("SELECT pg_notify(:channel, '')")
_ACT_FOR = text("SELECT set_config('human42.account', :account, true)")


class Database:
    """Only `listening` needs a session. All else may go through a pooler in transaction mode."""

    def __init__(self, url: str, *, connections: int = 2) -> None:
        self._connector = Connector(url)
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connector.connect,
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
        connection = await self._connector.connect_directly()

        async def ping() -> None:
            # Each time, since a pooler's mode can be changed under its clients.
            await require_hearing(connection, self._notify)
            await connection.execute(f'LISTEN "{channel}"')

        try:
            try:
                await require_hearing(connection, self._notify)
                await connection.add_listener(channel, lambda *notice: on_event(notice[-1]))
            except DRIVERS_ERRORS as error:
                raise DatabaseUnavailable from error
            async with _kept_alive(connection, ping):
                yield connection
        finally:
            connection.terminate()

    @asynccontextmanager
    async def advisory_lock(self, work: str, *, wait: bool = False) -> AsyncIterator[bool]:
        """Whether no other process is at that work. The claim ends if the process dies or hangs.

        Unless it was waited for, a claim that is lost interrupts the block, since another process
        is about to take the work over.
        """
        claim = "true FROM pg_advisory_xact_lock" if wait else "pg_try_advisory_xact_lock"
        connection = await self._connector.connect_directly()
        try:
            # A transaction's lock holds through any pooler. This one writes nothing, and keeps
            # no snapshot after its next statement, so it does not hold vacuum back.
            await connection.execute(
                "BEGIN ISOLATION LEVEL READ COMMITTED; "
                f"SET LOCAL idle_in_transaction_session_timeout = {int(1000 * LOCK_IDLE_SECONDS)}"
            )
            claimed = await connection.fetchval(f"SELECT {claim}(hashtext($1))", work)
            await connection.execute("SELECT")
            async with (
                _kept_alive(connection, lambda: connection.execute("SELECT")),
                nullcontext() if wait else _ending_with(connection),
            ):
                yield claimed
            # The server takes a moment to notice a closed connection.
            await connection.execute("COMMIT")
        except (asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            if connection.is_closed():
                raise DatabaseUnavailable from error
            raise
        finally:
            connection.terminate()

    async def _notify(self, channel: str) -> None:
        async with self.autocommit() as connection:
            await connection.execute(_NOTIFY, {"channel": channel})


@asynccontextmanager
async def _kept_alive(
    connection: asyncpg.Connection, ping: Callable[[], Awaitable[object]]
) -> AsyncIterator[None]:
    """Closes a connection that stops answering, as one does that a network has silently dropped."""
    ending = asyncio.Event()

    async def keep_pinging() -> None:
        try:
            while not await is_set_within(ending, LOCK_IDLE_SECONDS / 6):
                await asyncio.wait_for(ping(), LOCK_IDLE_SECONDS * 5 / 6)
        except (*DRIVERS_ERRORS, DatabaseUnavailable):
            connection.terminate()

    pinging = asyncio.create_task(keep_pinging())
    try:
        yield
        ending.set()
        await pinging
    finally:
        pinging.cancel()


@asynccontextmanager
async def _ending_with(connection: asyncpg.Connection) -> AsyncIterator[None]:
    inside = True

    def interrupt(_: asyncpg.Connection) -> None:
        if inside:
            deadline.reschedule(0)

    try:
        async with asyncio.timeout(None) as deadline:
            connection.add_termination_listener(interrupt)
            yield
    except TimeoutError:
        if deadline.expired():
            raise DatabaseUnavailable from None
        raise
    finally:
        inside = False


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
