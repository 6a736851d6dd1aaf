"""Finds out by trying what a connection pooler lets through, since none says which mode it is in.

In transaction mode, LISTEN succeeds and then hears nothing, and the name of a prepared statement
may reach a session that lacks it.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Final

import asyncpg

from contract.errors import InvalidRequest
from substrate.db.connecting import DIRECT, DRIVERS_ERRORS, Connector, DatabaseUnavailable
from substrate.waiting import is_set_within

# Sends a notification on that channel, from another connection.
Notify = Callable[[str], Awaitable[None]]

HEARING_SECONDS: float = 10
_NEEDS_SESSION: Final = (
    f"Add {DIRECT}=HOST:PORT to the options in database_url, naming PostgreSQL itself or a pool "
    "in session mode."
)


class CannotListen(DatabaseUnavailable):
    def __init__(self) -> None:
        super().__init__(
            "is behind a pooler in transaction mode, which drops notifications", _NEEDS_SESSION
        )


async def require_hearing(listener: asyncpg.Connection, notify: Notify) -> None:
    if await _is_pooled(listener) and not await _hears(listener, notify):
        raise CannotListen


async def require_fit_pooler(url: str) -> bool:
    """Returns whether there is a pooler at all."""
    connector = Connector(url)

    async def notify(channel: str) -> None:
        async with _opened(connector.connect) as speaker:
            await speaker.execute(f"NOTIFY {channel}")

    async with _opened(connector.connect) as usual:
        if pooled := await _is_pooled(usual):
            await _require_statements(usual, notify)
    async with _opened(connector.connect_directly) as direct:
        try:
            await require_hearing(direct, notify)
        except CannotListen as error:
            raise InvalidRequest(error.cause, error.remedy) from None
    return pooled


async def _is_pooled(connection: asyncpg.Connection) -> bool:
    """A pooler makes up the process id that it announces. This prepares no statement."""
    announced = int(connection.get_server_pid())
    status: str = await connection.execute(f"SELECT WHERE pg_backend_pid() = {announced}")
    return status != "SELECT 1"


async def _require_statements(connection: asyncpg.Connection, notify: Notify) -> None:
    name = f"probe_{secrets.token_hex(8)}"
    try:
        await connection.execute("BEGIN")
    except DRIVERS_ERRORS as error:
        raise InvalidRequest(
            f"The database's pooler refused a transaction ({error}).",
            "Set its pool_mode to session or transaction.",
        ) from None
    # The driver drops a statement that nothing refers to.
    statement = await connection.prepare("SELECT 1", name=name)
    # A pooler that carries statements from session to session gives them names of its own.
    found = await connection.execute(f"SELECT FROM pg_prepared_statements WHERE name = '{name}'")
    await connection.execute("COMMIT")
    del statement
    if found == "SELECT 1" and not await _hears(connection, notify):
        raise InvalidRequest(
            "The database is behind a pooler in transaction mode, which loses prepared statements.",
            "Use PgBouncer 1.21 or newer with max_prepared_statements = 500, "
            "or set pool_mode = session.",
        )


async def _hears(listener: asyncpg.Connection, notify: Notify) -> bool:
    """An idle client is told nothing unless it has a session to itself."""
    channel, heard = f"probe_{secrets.token_hex(8)}", asyncio.Event()

    def hear(*_: object) -> None:
        heard.set()

    await listener.add_listener(channel, hear)
    await notify(channel)
    has_heard = await is_set_within(heard, HEARING_SECONDS)
    await listener.remove_listener(channel, hear)
    return has_heard


@asynccontextmanager
async def _opened(
    connect: Callable[[], Awaitable[asyncpg.Connection]],
) -> AsyncIterator[asyncpg.Connection]:
    connection = await connect()
    try:
        yield connection
    except DRIVERS_ERRORS as error:
        raise DatabaseUnavailable from error
    finally:
        connection.terminate()
