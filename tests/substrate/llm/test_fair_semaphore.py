"""Who gets a provider next. Time is simulated, so that none of this depends on the machine."""

import asyncio
import heapq
from collections import Counter
from contextlib import asynccontextmanager
from itertools import count
from string import digits

import pytest

from substrate.llm.fair_semaphore import KEPT_MAX_SECONDS, FairSemaphore, Work

CALL_SECONDS = 8
# From the end of one step to the calls of the next.
STEP_SECONDS = 0.2
# How many seats act at each step, together and in turn.
TOGETHER = {"decision": [9, 9, 9, 1, 1], "tick": [27, 27, 27]}
IN_TURN = {"decision": [1] * 6, "tick": [1] * 8}


class Provider:
    """A semaphore whose clock jumps to the next thing that is due, once all else has settled."""

    def __init__(self, concurrency=1):
        self.now, self.order, self.favoured, self.busy = 0.0, [], (), 0
        self._concurrency = concurrency
        self._due, self._numbers, self._tasks = [], count(), []
        self._turns = FairSemaphore(concurrency, lambda: self.now, lambda: self.favoured)

    def call_later(self, seconds, callback, *arguments):
        timer = asyncio.get_running_loop().create_future()
        timer.add_done_callback(lambda _: timer.cancelled() or callback(*arguments))
        heapq.heappush(self._due, (self.now + seconds, next(self._numbers), timer))
        return timer

    async def call(self, name, work, seconds=CALL_SECONDS):
        decision = None if name.startswith("workload") else name
        async with self._turns.take(work, name.rstrip(digits), decision):
            self.order.append(name)
            self.busy += 1
            assert self.busy <= self._concurrency
            try:
                await self.call_later(seconds, tuple)
            finally:
                self.busy -= 1

    async def sit(self, name, work, steps):
        began = self.now
        for seats in steps:
            await asyncio.gather(*(self.call(name, work) for _ in range(seats)))
            await self.call_later(STEP_SECONDS, tuple)
        return self.now - began

    async def tick_for_ever(self, steps):
        while True:
            await self.sit("tick", Work.COMMITTEE, steps)

    def start(self, work):
        self._tasks.append(asyncio.ensure_future(work))
        return self._tasks[-1]

    def queue(self, name, work, calls, seconds=CALL_SECONDS):
        return [self.start(self.call(f"{name}{n}", work, seconds)) for n in range(calls)]

    async def finish(self, work):
        task = self.start(work)
        while True:
            for _ in range(12):
                await asyncio.sleep(0)
            if task.done():
                return task.result()
            self.now, _, timer = heapq.heappop(self._due)
            if not timer.done():
                timer.set_result(None)

    async def let_pass(self, seconds):
        await self.finish(self.call_later(seconds, tuple))

    async def stop(self):
        for task in self._tasks:
            task.cancel()
        ends = await asyncio.gather(*self._tasks, return_exceptions=True)
        assert not [end for end in ends if isinstance(end, Exception)]

    def served(self):
        return Counter(name.rstrip(digits) for name in self.order)


@asynccontextmanager
async def simulated(concurrency=1):
    provider = Provider(concurrency)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(asyncio.get_running_loop(), "call_later", provider.call_later)
        try:
            yield provider
        finally:
            await provider.stop()


@pytest.fixture
async def provider():
    async with simulated() as made:
        yield made


async def slowdown(concurrency, work, steps, load):
    async with simulated(concurrency) as provider:
        alone = await provider.finish(provider.sit("it", work, steps))
        load(provider)
        await provider.let_pass(301)
        return await provider.finish(provider.sit("it", work, steps)) / alone


SERVERS = pytest.mark.parametrize(
    ("concurrency", "steps"), [(1, IN_TURN), (1, TOGETHER), (4, TOGETHER), (9, TOGETHER)]
)


@SERVERS
async def test_a_decision_behind_thoughts_that_have_waited_long_takes_under_twice_its_time(
    concurrency, steps
):
    def load(provider):
        provider.queue("thought", Work.INTAKE, 190, seconds=11)
        provider.queue("daydream", Work.BACKGROUND, 10)
        provider.start(provider.tick_for_ever(steps["tick"]))

    assert 1 < await slowdown(concurrency, Work.DECISION, steps["decision"], load) < 2


@SERVERS
async def test_a_tick_behind_thirty_decisions_takes_under_twice_its_time(concurrency, steps):
    def load(provider):
        for number in range(30):
            provider.start(provider.sit(f"decision{number}", Work.DECISION, steps["decision"]))

    assert 1 < await slowdown(concurrency, Work.COMMITTEE, steps["tick"], load) < 2


async def test_under_a_backlog_of_every_kind_each_gets_its_share_of_the_time(provider):
    provider.queue("decision", Work.DECISION, 100, seconds=2)
    provider.queue("tick", Work.COMMITTEE, 100, seconds=6)
    provider.queue("thought", Work.INTAKE, 100, seconds=1)
    provider.queue("daydream", Work.BACKGROUND, 100, seconds=1)
    await provider.let_pass(210)
    for name, calls in {"decision": 30, "tick": 20, "thought": 20, "daydream": 10}.items():
        assert provider.served()[name] == pytest.approx(calls, abs=1)


async def test_a_kind_saves_up_nothing_while_it_is_away(provider):
    provider.queue("tick", Work.COMMITTEE, 100)
    await provider.let_pass(60 * CALL_SECONDS)
    provider.queue("thought", Work.INTAKE, 100)
    await provider.let_pass(21 * CALL_SECONDS)
    assert provider.served()["thought"] in (3, 4)


async def test_a_turn_that_was_kept_for_a_sitting_that_has_ended_is_passed_on(provider):
    await provider.finish(provider.call("thought", Work.INTAKE))
    provider.queue("thought", Work.INTAKE, 2)
    await provider.finish(provider.call("decision", Work.DECISION))
    assert provider.order == ["thought", "thought0", "decision"]
    await provider.let_pass(KEPT_MAX_SECONDS + 0.01)
    assert provider.order[-1] == "thought1"


async def test_a_caller_that_gives_up_does_not_take_the_turn_with_it(provider):
    holding, granted, waiting, last = provider.queue("thought", Work.INTAKE, 4)
    await provider.let_pass(1)
    waiting.cancel()
    holding.cancel()
    await asyncio.sleep(0)
    granted.cancel()
    await provider.finish(last)
    assert provider.order == ["thought0", "thought3"]


async def test_a_favoured_queue_gets_three_turns_in_four_and_none_of_a_decisions(provider):
    provider.favoured = ["i"]
    calls = [
        *provider.queue("i", Work.INTAKE, 8),
        *provider.queue("c", Work.COMMITTEE, 3),
        *provider.queue("d", Work.DECISION, 1),
    ]
    await provider.finish(asyncio.gather(*calls))
    assert " ".join(provider.order) == "i0 d0 i1 i2 i3 c0 i4 i5 i6 c1 i7 c2"


async def test_a_queue_owes_nothing_for_having_been_favoured(provider):
    provider.favoured = ["thought"]
    provider.queue("thought", Work.INTAKE, 100)
    provider.queue("tick", Work.COMMITTEE, 100)
    await provider.let_pass(60 * CALL_SECONDS)
    provider.favoured, before = (), provider.served()["thought"]
    await provider.let_pass(21 * CALL_SECONDS)
    assert provider.served()["thought"] - before in (3, 4)


async def test_a_tick_behind_a_workloads_calls_takes_under_twice_its_time():
    def load(provider):
        provider.queue("workload", Work.DECISION, 400)

    assert await slowdown(1, Work.COMMITTEE, IN_TURN["tick"], load) < 2


async def test_a_long_call_on_an_idle_provider_leaves_no_debt(provider):
    await provider.finish(provider.call("probe", Work.BACKGROUND, seconds=300))
    provider.queue("decision", Work.DECISION, 400)
    await provider.let_pass(1)
    await provider.finish(provider.call("probe", Work.BACKGROUND))
    assert provider.served()["decision"] < 10
