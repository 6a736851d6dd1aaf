import asyncio
from string import digits

from substrate.llm.priority_semaphore import AGEING_SECONDS, Priority, PrioritySemaphore


async def served(arrivals, cancelled=(), favoured=()):
    """The order in which callers get a provider that is busy while they arrive."""
    seconds, order, callers = [0], [], {}
    turns = PrioritySemaphore(1, clock=lambda: seconds[0], favoured=lambda: favoured)

    async def call(name, priority):
        async with turns.take(priority, name.rstrip(digits)):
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


async def test_a_favoured_queue_gets_three_turns_in_four_and_none_of_a_decisions():
    arrivals = [(f"i{n}", Priority.INTAKE, 0) for n in range(7)]
    arrivals += [(f"c{n}", Priority.COMMITTEE, 1) for n in range(3)]
    arrivals += [("d", Priority.DECISION, 2)]
    assert " ".join(await served(arrivals, favoured=["i"])) == "d i0 i1 i2 c0 i3 i4 i5 c1 i6 c2"
