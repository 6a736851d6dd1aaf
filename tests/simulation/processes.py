"""Processes that crash and start again, and the retries that Temporal would make."""

import asyncio
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field

from contract.errors import Unavailable
from contract.steps import StaleTick, WaitingForModel
from tests.simulation.scheduler import LIFE

# What the task is an attempt at.
ATTEMPT = ContextVar("attempt", default=None)
_COMMITS_ARE_RISKIER = 6
# It has too few steps to meet its share of the faults otherwise.
_ARCHIVING_IS_RISKIER = 8


class Life:
    """One run of a process. Its `parts` hold all that it keeps in memory."""

    def __init__(self, process):
        self.name, self.process = process.name, process
        self.ended = asyncio.get_running_loop().create_future()
        self.context = copy_context()
        self.context.run(LIFE.set, self)
        self.parts = process.start()

    def require_alive(self):
        """After a crash its tasks reach nothing: each ends where it next tries to."""
        if self.ended.done():
            raise asyncio.CancelledError


class Process:
    def __init__(self, name, start):
        self.name, self.start = name, start
        self.connections = []
        self._life = None

    @property
    def life(self):
        self._life = self._life or Life(self)
        return self._life

    def crash(self):
        self._life.ended.set_result(None)
        self._life = None
        while self.connections:
            self.connections.pop().terminate()


class Faults:
    """Strikes just before a step, or when the step has had its effect and nobody knows it yet."""

    def __init__(self, scheduler, chance):
        self._scheduler, self._chance = scheduler, chance
        self.rate = 0

    async def turn(self, what, cut):
        if self._chance.random() < self.rate:
            self._scheduler.note("stalls", LIFE.get().name)
            await asyncio.sleep(self._chance.choice((0.05, 0.3, 3)))
        await self._scheduler.turn(what)
        LIFE.get().require_alive()
        self._strike("before", what, cut)

    def after(self, what, cut):
        self._strike("after", what, cut)

    def _strike(self, when, what, cut):
        is_commit, life = what == "COMMIT", LIFE.get()
        is_archiving = (attempt := ATTEMPT.get()) and attempt.is_archiving
        rate = self.rate * (_ARCHIVING_IS_RISKIER if is_archiving else 1)
        if self._chance.random() >= rate * (_COMMITS_ARE_RISKIER if is_commit else 1):
            return
        if is_archiving:
            self._scheduler.counts["faults while archiving"] += 1
        where = f"{when} a commit" if is_commit else "elsewhere"
        if self._chance.random() < 0.4:
            self._scheduler.note(f"crashes {where}", life.name)
            life.process.crash()
            life.require_alive()
        self._scheduler.note(f"connections lost {where}", life.name)
        cut()


@dataclass
class Attempt:
    # The key under which its calls are recorded, if they have just one.
    key: str | None = None
    # The ballot, or the decision, under whose seal its votes are.
    seal: str | None = None
    # Whether a reply was on record when it began.
    answered: bool = False
    is_archiving: bool = False


@dataclass
class Retries:
    """Runs each piece of work at least once, as an activity is run."""

    scheduler: object
    chance: object
    faults: Faults
    # From a call's key to whether a reply to it is on record.
    is_answered: object
    # Takes an error that no outage explains.
    fail: object
    strays: list = field(default_factory=list)

    async def run(self, processes, work, *, give_up=None, **about):
        """`work` takes a process's parts. `give_up` may answer in its place while it still runs."""
        self.scheduler.counts["activities"] += 1
        number = 0
        while True:
            life, attempt = await self._start(processes, work, about, is_first=not number)
            # Temporal may lose sight of an attempt, which then goes on beside the next.
            lost = self.chance.random() < 40 * self.faults.rate
            patience = self.chance.choice((0, 0.02, 0.1, 1)) if lost else None
            waited = [attempt, life.ended]
            await asyncio.wait(waited, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
            number += 1
            if not (attempt.done() or life.ended.done()):
                self.scheduler.note("attempts left running")
                self.strays.append(waited)
                work = give_up if give_up and self.chance.random() < 0.5 else work
            elif life.ended.done() or attempt.result() is None:
                await asyncio.sleep(min(0.05 * 2**number, 10))
            elif lost:
                self.scheduler.note("results lost")
            else:
                if self.chance.random() < 20 * self.faults.rate:
                    self.strays.append([asyncio.create_task(self._late(processes, work, about))])
                return attempt.result()[0]

    async def finish(self):
        while self.strays:
            await asyncio.wait(self.strays.pop(), return_when=asyncio.FIRST_COMPLETED)

    async def _late(self, processes, work, about):
        await asyncio.sleep(self.chance.uniform(0, 3))
        self.scheduler.note("late attempts")
        life, attempt = await self._start(processes, work, about, is_first=False)
        self.strays.append([attempt, life.ended])

    async def _start(self, processes, work, about, *, is_first):
        attempt = Attempt(**about)
        if not is_first:
            self.scheduler.counts["retries"] += 1
            if attempt.key:
                attempt.answered = await self.scheduler.outside(self.is_answered, attempt.key)
                self.scheduler.counts["retries with a reply on record"] += attempt.answered
        life = self.chance.choice(processes).life

        async def run():
            ATTEMPT.set(attempt)
            try:
                return [await work(life.parts)]
            except (Unavailable, WaitingForModel, StaleTick):
                return None
            except Exception as error:
                if not life.ended.done():
                    self.fail(error)

        return life, asyncio.create_task(run(), context=life.context.copy())
