"""Brings a database up to date, and gives each process a login with only its own rights."""

import hmac
from importlib.resources import files
from typing import Literal, get_args

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, make_url, text
from sqlalchemy.exc import ProgrammingError

from contract.errors import Conflict, InvalidRequest
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.db.poolers import require_fit_pooler
from substrate.db.tables import presence

Role = Literal["engine", "broker", "api", "owner", "gate"]

# A process that hangs while it holds the head's lock must not stop every other for long.
_IDLE_TRANSACTION_LIMIT = "30s"


async def provision(admin_url: str, secret: str) -> dict[Role, str]:
    """Returns the address with which each role logs in."""
    pooled = await require_fit_pooler(admin_url)
    try:
        async with Database(admin_url) as database, database.transaction() as connection:
            await connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('provision'))"))
            await connection.run_sync(migrate)
            await connection.execute(text("CALL watch_tables()"))
            await connection.execute(presence.delete())
            logins = {
                role: await connection.run_sync(_login, admin_url, role, secret)
                for role in get_args(Role)
            }
    except ProgrammingError as error:
        raise InvalidRequest(
            f"The database could not be set up: {error.orig}.",
            "Give database_url a user who owns an empty database and may create roles.",
        ) from None
    if pooled:
        for role, login in logins.items():
            await _require_own_login(role, login)
    return logins


async def _require_own_login(role: Role, login: str) -> None:
    """A pooler may not know the login, or may put a user of its own in its place."""
    try:
        async with Database(login) as database, database.autocommit() as connection:
            user: str = await connection.scalar(text("SELECT session_user"))
    except DatabaseUnavailable as error:
        raise InvalidRequest(
            f"The database's pooler refused the {role}'s new login ({error.__cause__}).",
            "Let it look logins up in PostgreSQL. "
            "In PgBouncer, set auth_user to a role that may connect to this database.",
        ) from None
    if not user.endswith(f"_{role}_login"):
        raise InvalidRequest(
            f"The database's pooler logs every process in as {user}, so no role is confined.",
            "In PgBouncer, remove user= from the database's entry, and set auth_user.",
        )


def migrate(connection: Connection, revision: str = "head") -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    try:
        command.upgrade(config, revision)
    except CommandError:
        raise Conflict(
            "This world's database was written by a newer Human42.", "Upgrade Human42 to open it."
        ) from None


def _login(connection: Connection, admin_url: str, role: Role, secret: str) -> str:
    database = connection.execute(text("SELECT current_database()")).scalar_one()
    # PostgreSQL cuts names at 63 bytes, and the role must survive the cut.
    name = f"{database[:48]}_{role}_login"
    password = hmac.new(secret.encode(), role.encode(), "sha256").hexdigest()
    quote = connection.dialect.identifier_preparer.quote_identifier
    known = connection.scalar(text("SELECT 1 FROM pg_roles WHERE rolname = :name"), {"name": name})
    for statement in (
        f"{'ALTER' if known else 'CREATE'} ROLE {quote(name)} LOGIN PASSWORD '{password}'",
        f"ALTER ROLE {quote(name)} SET idle_in_transaction_session_timeout "
        f"= '{_IDLE_TRANSACTION_LIMIT}'",
        f"GRANT human42_{role} TO {quote(name)}",
        # The owner rebuilds the projections into temporary tables, to compare them.
        f"GRANT CONNECT{', TEMPORARY' if role == 'owner' else ''} "
        f"ON DATABASE {quote(database)} TO {quote(name)}",
    ):
        connection.exec_driver_sql(statement)
    admin = make_url(admin_url)
    # A pooler finds the database by what follows the role, as in `postgres.project`.
    typed, real = admin.username or "", connection.execute(text("SELECT session_user")).scalar_one()
    tenant = typed.removeprefix(real) if typed.startswith((f"{real}.", f"{real}@")) else ""
    login = admin.set(
        username=name + tenant, password=password, database=admin.database or database
    )
    login = login.difference_update_query(["user", "password"])
    return login.render_as_string(hide_password=False)
