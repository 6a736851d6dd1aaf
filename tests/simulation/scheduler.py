"""An event loop on a clock of its own, on which a seed decides what happens next.

The product's tasks run on it. Whatever they do to the outside waits for a turn, and the scheduler
gives out one turn at a time. That is a step.
"""

import asyncio
import selectors
from collections import Counter, deque
from contextvars import ContextVar

import uvloop

# The run of a process that the task belongs to, from its start to its crash.
LIFE = ContextVar("life")


class Stuck(Exception):
    pass


class _Selector(selectors.SelectSelector):
    """Stops the loop where it would wait."""

    def select(self, timeout=None):
        if timeout != 0:
            self.loop.next_timer_seconds = timeout
            self.loop.stop()
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.seconds = 0.0
        self.next_timer_seconds = None
        super().__init__(selector := _Selector())
        selector.loop = self
        self._unfinished = set()

    def time(self):
        return self.seconds

    def create_task(self, coroutine, **options):
        """Holds on to it, or the collector would end a crashed one at a moment of its own."""
        self._unfinished.add(task := super().create_task(coroutine, **options))
        task.add_done_callback(self._unfinished.remove)
        return task

    def run_in_executor(self, executor, function, *arguments):
        """At once, since a thread would end at a moment of its own."""
        done = self.create_future()
        try:
            done.set_result(function(*arguments))
        except Exception as error:
            done.set_exception(error)
        return done


class Scheduler:
    def __init__(self, chance):
        self.loop = VirtualLoop()
        # For the real sockets. It runs only while the other loop stands still.
        self.real_loop = uvloop.new_event_loop()
        self.counts = Counter()
        self.steps = 0
        self.latest = deque(maxlen=40)
        self._chance = chance
        # Some runs switch tasks at nearly every step, and others let one go on for long.
        self._stickiness = chance.choice((0.2, 0.6, 0.9))
        # The slower the steps are, the more work overlaps.
        self._step_seconds = chance.choice((0.001, 0.003, 0.006))
        self._turns = []
        self._errands = deque()

    def turn(self, what):
        """Await it before each step."""
        turn = self.loop.create_future()
        self._turns.append((turn, LIFE.get().name, what))
        return turn

    def outside(self, function, *arguments):
        """Runs a coroutine on the real loop, in no time. Cancelling the result does not stop it."""
        done = self.loop.create_future()
        self._errands.append((done, function, arguments))
        return done

    def note(self, what, detail=""):
        self.counts[what] += 1
        self.latest.append((self.steps, what, detail))

    def run(self, main, most_steps):
        task = self.loop.create_task(main)
        self._drive(self._until_done(task, most_steps))
        return task.result()

    def close(self):
        while left := asyncio.all_tasks(self.loop):
            for task in left:
                task.cancel()
            self._drive(self._settle())
        self.loop.close()

    def _drive(self, errands):
        """Awaits each coroutine that the generator yields, on the real loop.

        That loop is slow to start, so it keeps running, and the other runs inside its callbacks.
        """
        ended = self.real_loop.create_future()

        def go_on(errand=None):
            asyncio._set_running_loop(None)
            try:
                following = errands.send(errand and errand.result())
                self.real_loop.create_task(following).add_done_callback(go_on)
            except StopIteration:
                ended.set_result(None)
            except Exception as error:
                ended.set_exception(error)
            finally:
                asyncio._set_running_loop(self.real_loop)

        self.real_loop.call_soon(go_on)
        self.real_loop.run_until_complete(ended)

    def _until_done(self, task, most_steps):
        yield from self._settle()
        while not task.done():
            self._turns = [each for each in self._turns if not each[0].cancelled()]
            if self.steps > most_steps:
                raise Stuck("The work never came to an end.")
            if self._turns:
                self._step()
            elif self.loop.next_timer_seconds is None:
                raise Stuck("Every task waits for another.")
            else:
                self.loop.seconds += self.loop.next_timer_seconds
            yield from self._settle()

    def _settle(self):
        """Runs until every task waits for a turn or a timer."""
        self.loop.run_forever()
        while self._errands:
            done, function, arguments = self._errands.popleft()
            result = yield function(*arguments)
            if not done.cancelled():
                done.set_result(result)
            self.loop.run_forever()

    def _step(self):
        goes_on = self._chance.random() < self._stickiness
        turn, who, what = self._turns.pop(
            -1 if goes_on else self._chance.randrange(len(self._turns))
        )
        self.steps += 1
        self.latest.append((self.steps, who, what))
        self.loop.seconds += self._step_seconds
        turn.set_result(None)
