import asyncio

import pytest

from contract.runs import RunLimits
from substrate.runners.microvm.report import read_outcome
from substrate.runners.runner import Outcome

BROKE_OFF = Outcome("said\nThe guest broke off before it had reported on the job.\n", "error")


async def outcome_of(sent, piece_bytes):
    guest = asyncio.StreamReader()
    reading = asyncio.create_task(read_outcome(guest, b"MARK", RunLimits(artifact_bytes=10)))
    for start in range(0, len(sent), piece_bytes):
        guest.feed_data(sent[start : start + piece_bytes])
        await asyncio.sleep(0)
    guest.feed_eof()
    return await reading


@pytest.mark.parametrize("piece_bytes", [1, 3, 1000])
@pytest.mark.parametrize(
    ("sent", "outcome"),
    [
        (b"saidMARK0 0 99 99 3\nabc", Outcome("said", artifact=b"abc")),
        (b"saidMARK0 0 99 99 3\nabc and more", Outcome("said", artifact=b"abc")),
        (b"saidMARK0 0 99 99 9999999999999\n", Outcome("said", "artifact")),
        (b"saidMARK1 0 99 0 0\n", Outcome("said", "disk")),
        (b"saidMARK0 0 99 99 -1\n", BROKE_OFF),
        (b"saidMARK0 0 99 99 3\nab", BROKE_OFF),
        (b"said", BROKE_OFF),
    ],
)
async def test_whatever_a_guest_sends_gives_an_outcome(sent, outcome, piece_bytes):
    assert await outcome_of(sent, piece_bytes) == outcome


async def test_an_endless_line_of_numbers_is_not_kept():
    assert await outcome_of(b"saidMARK" + b"1" * 1_000_000, 10_000) == BROKE_OFF
