"""Sessions on the real PostgreSQL, of which only one runs at a time.

A statement that needs a lock really waits for it, with the snapshot that it began with. But the
server would wake two waiters in an order of its own. So while one waits, any other that blocks is
undone to a savepoint, and is sent again when whatever blocked it has ended.
"""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass, field

from asyncpg import connect

_LOOK_AFTER_SECONDS = 0.001


@dataclass(eq=False)
class Session:
    dsn: str
    driver: object
    pid: int
    prepared: dict = field(default_factory=dict)
    codecs: set = field(default_factory=set)
    # A BEGIN, which goes with the transaction's first statement.
    beginning: str = ""
    # The task of its latest statement, or None if that was undone.
    sent: asyncio.Task | None = None
    blockers: list = field(default_factory=list)
    # A future of the virtual loop, for when it is no longer blocked.
    unblocked: asyncio.Future | None = None
    # The transaction's lock_timeout, which has to run on the virtual clock.
    patience_seconds: float | None = None

    async def begin(self, then=""):
        sql, self.beginning = self.beginning + then, ""
        if sql:
            await self.driver.execute(sql)

    async def prepare(self, sql):
        await self.begin()
        self.prepared[sql] = await self.driver.prepare(sql)


class Sessions:
    def __init__(self, monitor):
        self._monitor = monitor
        self._all = {}
        self._free = defaultdict(list)
        self._waiter = None
        self._usual_seconds = 0

    async def take(self, dsn):
        """Sessions are used again, since a new one costs as much as fifty statements."""
        if self._free[dsn]:
            return self._free[dsn].pop()
        settings = {"idle_in_transaction_session_timeout": "0"}
        driver = await connect(dsn, server_settings=settings)
        self._all[driver.get_server_pid()] = new = Session(dsn, driver, driver.get_server_pid())
        return new

    async def drop(self, session):
        """Does what the server does when a client goes away."""
        await self.withdraw(session)
        session.beginning = ""
        if session.driver.is_in_transaction():
            await session.driver.execute("ROLLBACK")
        await session.driver.execute("SELECT pg_advisory_unlock_all()")
        await self._wake_those_behind(session)
        self._free[session.dsn].append(session)

    async def send(self, session, statement, may_block):
        in_transaction = session.beginning or session.driver.is_in_transaction()
        undoable = self._waiter and in_transaction and may_block
        await session.begin("SAVEPOINT simulated" if undoable else "")
        session.sent = asyncio.ensure_future(statement())
        await self._watch(session)
        if not session.blockers:
            return await self._ended(session)
        if self._waiter is None:
            self._waiter = session
            return
        await self._cancel(session)
        if undoable:
            await session.driver.execute("ROLLBACK TO simulated")

    async def withdraw(self, session):
        """Ends its wait for a lock."""
        session.blockers = []
        if session is self._waiter:
            self._waiter = None
            await self._cancel(session)
            await self._wake_those_behind(session)

    def is_deadlocked(self, session):
        """A cycle in which someone has a lock_timeout ends by itself."""
        seen, due = set(), list(session.blockers)
        while due:
            if (other := due.pop()) not in seen and not other.patience_seconds:
                seen.add(other)
                due += other.blockers
        return session in seen

    async def close(self):
        for session in self._all.values():
            session.driver.terminate()
        await self._monitor.close()

    async def _watch(self, session):
        """Until its statement ends or is blocked. How long that takes decides nothing."""
        pids, began = [], time.perf_counter()
        # On a busy machine every statement is slow, and few of those are blocked.
        seconds = _LOOK_AFTER_SECONDS + 3 * self._usual_seconds
        while not (pids or await _ends_within(session.sent, seconds)):
            pids = await self._monitor.fetchval("SELECT pg_blocking_pids($1)", session.pid)
            pids = [pid for pid in pids if pid in self._all]
        session.blockers = [self._all[pid] for pid in pids]
        if not pids:
            self._usual_seconds += (time.perf_counter() - began - self._usual_seconds) / 50

    async def _cancel(self, session):
        await self._monitor.execute("SELECT pg_cancel_backend($1)", session.pid)
        await asyncio.gather(session.sent, return_exceptions=True)
        session.sent = None

    async def _ended(self, session):
        if session.sent.exception() or not session.driver.is_in_transaction():
            await self._wake_those_behind(session)

    async def _wake_those_behind(self, holder):
        for session in [each for each in self._all.values() if holder in each.blockers]:
            if session is self._waiter:
                await self._watch(session)
                if session.blockers:
                    continue
                self._waiter = None
                await self._ended(session)
            session.blockers = []
            if session.unblocked and not session.unblocked.done():
                session.unblocked.set_result(None)


def _ends_within(task, seconds):
    """As `asyncio.wait` would tell, at a fraction of its cost."""
    loop = task.get_loop()
    known = loop.create_future()

    def tell(*_):
        timer.cancel()
        if not known.done():
            known.set_result(task.done())

    timer = loop.call_later(seconds, tell)
    task.add_done_callback(tell)
    return known
