"""One database and its connections for many tests, put back as it was after each.

A new database costs more than most tests do, in copying it and in warming its connections.
"""

from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from substrate.db.connecting import DatabaseUnavailable
from tests.support.store import scratch_store

_OURS = "'public'::regnamespace"
# Any change to a table, a grant, a trigger, a policy or a function gives its row another xmin.
_SCHEMA = text(f"""
    SELECT string_agg(xmin::text, ' ' ORDER BY oid) FROM (
        SELECT oid, xmin FROM pg_class WHERE relnamespace = {_OURS}
        UNION ALL SELECT oid, xmin FROM pg_proc WHERE pronamespace = {_OURS}
        UNION ALL SELECT oid, xmin FROM pg_trigger UNION ALL SELECT oid, xmin FROM pg_policy
        UNION ALL SELECT oid, xmin FROM pg_database WHERE datname = current_database()
    ) AS catalogue
""")
_RELATIONS = text(
    f"SELECT relname FROM pg_class WHERE relnamespace = {_OURS} AND relkind::text = :kind"
)


class SharedStore:
    def __init__(self, server_url):
        self._server_url = server_url
        self._stack = AsyncExitStack()
        self._store = None

    async def lend(self, home):
        if self._store is None:
            self._store = await self._stack.enter_async_context(
                scratch_store(self._server_url, home)
            )
            async with self._store.admin.autocommit() as sql:
                self._schema = await sql.scalar(_SCHEMA)
                self._emptying = await _emptying(sql)
        return replace(self._store, folders=replace(self._store.folders, home=home))

    async def take_back(self):
        """A database whose schema a test has changed, or that is still in use, is replaced."""
        with suppress(DBAPIError, DatabaseUnavailable):
            async with self._store.admin.autocommit() as sql:
                if await sql.scalar(_SCHEMA) == self._schema:
                    return await sql.exec_driver_sql(self._emptying)
        await self.aclose()

    async def aclose(self):
        self._store = None
        await self._stack.aclose()


async def _emptying(sql):
    statements = ["SET LOCAL session_replication_role = replica", "SET LOCAL lock_timeout = '2s'"]
    for name in (await sql.scalars(_RELATIONS, {"kind": "r"})).all():
        statements.append(f'DELETE FROM "{name}"')
        if rows := await sql.scalar(text(f'SELECT json_agg(each)::text FROM "{name}" AS each')):
            first = f"""json_populate_recordset(NULL::"{name}", '{rows}')"""
            statements.append(f'INSERT INTO "{name}" SELECT * FROM {first}')
    for name in await sql.scalars(_RELATIONS, {"kind": "S"}):
        statements.append(f"PERFORM setval('{name}', 1, false)")
    return f"DO $$ BEGIN {'; '.join(statements)}; END $$"
