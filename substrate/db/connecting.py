"""Opens the driver's connections, with every kind of lost one under one name."""

import re
import secrets
import ssl
from typing import Final

import asyncpg
from sqlalchemy import URL, make_url

from contract.errors import InvalidRequest, Unavailable

# Our own option in an address: where its login gets a session to itself.
DIRECT: Final = "direct"
DRIVERS_ERRORS: Final = (
    OSError,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
)
_CONNECT_TIMEOUT_SECONDS: Final = 5
_PLACE: Final = re.compile(r"(?:\[([\w:.]+)\]|([\w.-]+)):(\d{1,5})(?:/([\w.-]+))?")
# asyncpg would send these to the server as settings, which would refuse the connection.
_LIBPQ_ONLY: Final = (
    *("channel_binding", "connect_timeout", "fallback_application_name", "gssencmode"),
    *("keepalives", "keepalives_count", "keepalives_idle", "keepalives_interval"),
    *("load_balance_hosts", "require_auth", "sslcompression", "sslsni", "tcp_user_timeout"),
)


class DatabaseUnavailable(Unavailable):
    def __init__(
        self, trouble: str = "is not answering", remedy: str = "Try again in a moment."
    ) -> None:
        super().__init__(f"The database {trouble}.", remedy, commands=["doctor"])


class _Connection(asyncpg.Connection):  # type: ignore[misc]
    __slots__ = ()

    def _get_unique_id(self, prefix: str) -> str:
        """Each process would count from 1, and on a shared session run another's statement."""
        return f"{prefix}_{secrets.token_hex(12)}"


class Connector:
    """One login, at its usual address and at its direct one, which may be the same."""

    def __init__(self, url: str) -> None:
        # asyncpg reads the address itself, so that libpq's options (sslmode and such) work.
        address = make_url(url).set(drivername="postgresql")
        direct = address.query.get(DIRECT)
        address = address.difference_update_query([*_LIBPQ_ONLY, DIRECT])
        self._tls: dict[str, ssl.SSLContext] = {}
        if address.query.get("sslrootcert") == "system":
            address = address.difference_update_query(["sslrootcert", "sslmode"])
            self._tls["ssl"] = ssl.create_default_context()
        self._usual = address
        self._direct = address if direct is None else _moved(address, str(direct))

    async def connect(self) -> asyncpg.Connection:
        return await self._open(self._usual)

    async def connect_directly(self) -> asyncpg.Connection:
        return await self._open(self._direct)

    async def _open(self, address: URL) -> asyncpg.Connection:
        dsn = address.render_as_string(hide_password=False)
        try:
            return await asyncpg.connect(
                dsn, timeout=_CONNECT_TIMEOUT_SECONDS, connection_class=_Connection, **self._tls
            )
        except DRIVERS_ERRORS as error:
            raise DatabaseUnavailable from error


def _moved(address: URL, place: str) -> URL:
    if not (found := _PLACE.fullmatch(place)) or int(found[3]) > 65_535:
        raise InvalidRequest(
            f"The option {DIRECT} in database_url is not a host and a port.",
            f"Write it as {DIRECT}=HOST:5432, or as {DIRECT}=HOST:6432/DATABASE.",
        )
    database = found[4] or address.database
    return address.set(host=found[1] or found[2], port=int(found[3]), database=database)
