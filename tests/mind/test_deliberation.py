import pytest

from contract.steps import Acted, Procedure
from mind.deliberation import committee_procedure, deliberate


async def syncs(procedure, *, silent_round=None, settling_seat=None):
    seen = []

    async def run(sync):
        seen.append(f"{sync.act} {''.join(map(str, sync.seats))}")
        if sync.act == "vote":
            return [Acted(act="voted", settled=seat == settling_seat) for seat in sync.seats]
        return [Acted(act="passed" if sync.round == silent_round else "spoke")] * len(sync.seats)

    await deliberate(procedure, run)
    return ", ".join(seen)


@pytest.mark.parametrize(
    ("procedure", "turns", "expected"),
    [
        (Procedure(seats=0, rounds=0), {}, ""),
        (Procedure(seats=2, rounds=2), {}, "speak 01, speak 01, vote 01"),
        (Procedure(seats=2, rounds=3), {"silent_round": 1}, "speak 01, vote 01"),
        (
            Procedure(seats=3, rounds=1, proposing=True, voters=2),
            {},
            "propose 01, speak 012, vote 01",
        ),
        (Procedure(seats=4, rounds=0, in_turn=True), {"settling_seat": 1}, "vote 0, vote 1"),
        (
            committee_procedure(4, 1, in_turn=True),
            {},
            "speak 0, speak 1, speak 2, vote 0, vote 1, vote 2, vote 3",
        ),
    ],
)
async def test_the_order_of_the_syncs(procedure, turns, expected):
    assert await syncs(procedure, **turns) == expected
