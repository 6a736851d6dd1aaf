import asyncio

from substrate.llm.priority_semaphore import AGEING_SECONDS, Priority, PrioritySemaphore


async def served(arrivals, cancelled=()):
    """The order in which callers get a provider that is busy while they arrive."""
    seconds, order, callers = [0], [], {}
    turns = PrioritySemaphore(1, clock=lambda: seconds[0])

    async def call(name, priority):
        async with turns.take(priority):
            order.append(name)

    async with turns.take(Priority.COMMITTEE):
        for name, priority, seconds[0] in arrivals:
            callers[name] = asyncio.create_task(call(name, priority))
            await asyncio.sleep(0)
    for name in cancelled:
        callers[name].cancel()
    await asyncio.wait(callers.values(), timeout=10)
    return order


async def test_committees_go_before_intake():
    arrivals = [
        ("a", Priority.INTAKE, 0),
        ("b", Priority.COMMITTEE, 1),
        ("c", Priority.COMMITTEE, 1),
    ]
    assert await served(arrivals) == ["b", "c", "a"]


async def test_a_long_wait_outranks_priority():
    arrivals = [("a", Priority.INTAKE, 0), ("b", Priority.COMMITTEE, AGEING_SECONDS + 1)]
    assert await served(arrivals) == ["a", "b"]


async def test_a_caller_that_gives_up_does_not_take_the_turn_with_it():
    arrivals = [(name, Priority.INTAKE, 0) for name in "abc"]
    assert await served(arrivals, cancelled="ab") == ["c"]
