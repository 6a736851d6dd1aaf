"""What the product is given in place of asyncpg's connection. Each statement is a step."""

import asyncio
import re
from dataclasses import dataclass
from functools import partial, partialmethod

import asyncpg

from tests.simulation.scheduler import LIFE, Stuck

# The server would keep these by the real clock.
_IDLE_TIMEOUT = re.compile(r"(?<=session_timeout = )\d+")
_LOCK_TIMEOUT = re.compile(r"SET LOCAL lock_timeout = '(\d+)ms'")
_DEADLOCK_SECONDS = 1


class Connection:
    def __init__(self, scheduler, sessions, faults, session):
        self._scheduler, self._sessions, self._faults = scheduler, sessions, faults
        self._session = session
        self._closed = False

    async def prepare(self, sql, **options):
        if sql not in self._session.prepared:
            await self._at_once(partial(self._session.prepare, sql))
        return _Prepared(self, sql, self._session.prepared[sql])

    async def set_type_codec(self, name, **codec):
        if name not in self._session.codecs:
            await self._at_once(partial(self._session.driver.set_type_codec, name, **codec))
            self._session.codecs.add(name)

    async def _call(self, method, sql, *arguments):
        send = getattr(self._session.driver, method)
        return await self.step(sql, partial(send, _IDLE_TIMEOUT.sub("0", sql), *arguments))

    execute = partialmethod(_call, "execute")
    executemany = partialmethod(_call, "executemany")
    fetch = partialmethod(_call, "fetch")
    fetchrow = partialmethod(_call, "fetchrow")
    fetchval = partialmethod(_call, "fetchval")

    def transaction(self, isolation=None, readonly=False, deferrable=False):
        level = (isolation or "read_committed").replace("_", " ")
        return _Transaction(self, f"BEGIN ISOLATION LEVEL {level} {'READ ONLY' * readonly}")

    def begin(self, sql):
        """No step, because nobody else can tell that it happened."""
        self._require_open()
        self._session.beginning = f"{sql};"

    async def end(self, sql):
        await self.execute(sql)
        self._session.patience_seconds = None

    def is_closed(self):
        return self._closed

    async def close(self, timeout=None):
        self.terminate()

    def terminate(self):
        if not self._closed:
            self._closed, self._session.patience_seconds = True, None
            if self._session.unblocked:
                self._session.unblocked.cancel()
            self._scheduler.outside(self._sessions.drop, self._session)

    async def step(self, sql, statement):
        session = self._session
        self._require_open()
        await self._faults.turn(sql, self.terminate)
        self._require_open()
        if timeout := _LOCK_TIMEOUT.fullmatch(sql):
            session.patience_seconds = int(timeout[1]) / 1000
            return []
        may_block = sql not in ("COMMIT", "ROLLBACK")
        while True:
            await self._scheduler.outside(self._sessions.send, session, statement, may_block)
            self._require_open()
            if session.blockers:
                await self._wait_for_lock()
                self._require_open()
            if session.sent:
                break
        sent = session.sent
        self._faults.after(sql, self.terminate)
        self._require_open()
        return sent.result()

    async def _wait_for_lock(self):
        session = self._session
        self._scheduler.note("waits for a lock", LIFE.get().name)
        session.unblocked = unblocked = self._scheduler.loop.create_future()
        seconds = session.patience_seconds or _DEADLOCK_SECONDS
        while not (await asyncio.wait([unblocked], timeout=seconds))[0]:
            if session.patience_seconds:
                await self._scheduler.outside(self._sessions.withdraw, session)
                raise asyncpg.LockNotAvailableError("canceling statement due to lock timeout")
            if self._sessions.is_deadlocked(session):
                self._scheduler.outside(_stop, "Transactions are deadlocked.")

    async def _at_once(self, function):
        async def attempt():
            return (await asyncio.gather(function(), return_exceptions=True))[0]

        self._require_open()
        if isinstance(error := await self._scheduler.outside(attempt), Exception):
            raise error

    def _require_open(self):
        LIFE.get().require_alive()
        if self._closed:
            raise asyncpg.ConnectionDoesNotExistError("the connection was lost")


async def _stop(why):
    raise Stuck(why)


@dataclass
class _Prepared:
    connection: Connection
    sql: str
    statement: object

    def get_attributes(self):
        return self.statement.get_attributes()

    def get_statusmsg(self):
        return self.statement.get_statusmsg()

    async def fetch(self, *arguments):
        return await self.connection.step(self.sql, partial(self.statement.fetch, *arguments))


@dataclass
class _Transaction:
    connection: Connection
    beginning: str

    async def start(self):
        self.connection.begin(self.beginning)

    async def commit(self):
        await self.connection.end("COMMIT")

    async def rollback(self):
        await self.connection.end("ROLLBACK")
