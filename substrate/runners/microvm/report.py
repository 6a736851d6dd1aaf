"""Reads what a guest says of its job. The guest is not trusted, so every part has a bound.

It sends the job's output, then a marker, a line of numbers and the artifact.
"""

import asyncio
import re
from typing import Final

from contract.runs import RunFault, RunLimits
from substrate.runners.output import BoundedOutput
from substrate.runners.runner import Outcome

# The exit status, processes killed for memory, free blocks, free inodes and the artifact's size.
_NUMBERS: Final = re.compile(rb"(\d{1,3})" + rb" (\d{1,19})" * 4 + rb"\n")
# ext4 refuses a write a little before its last block is taken.
_BLOCKS_OF_A_FULL_DISK: Final = 32
_HAND_BACK_SECONDS: Final = 120
_BROKE_OFF: Final = b"\nThe guest broke off before it had reported on the job.\n"


async def read_outcome(guest: asyncio.StreamReader, marker: bytes, limits: RunLimits) -> Outcome:
    output = BoundedOutput(limits.output_bytes)
    try:
        async with asyncio.timeout(limits.seconds) as deadline:
            rest = await _read_output(guest, marker, output)
            deadline.reschedule(asyncio.get_running_loop().time() + _HAND_BACK_SECONDS)
            return await _read_ending(guest, rest, output.text, limits)
    except TimeoutError:
        return Outcome(output.text, "time")
    except (EOFError, ConnectionError, asyncio.LimitOverrunError):
        output.add(_BROKE_OFF)
        return Outcome(output.text, "error")


async def _read_output(guest: asyncio.StreamReader, marker: bytes, output: BoundedOutput) -> bytes:
    """Returns what has been read beyond the marker."""
    held = b""
    try:
        while more := await guest.read(65_536):
            held, found, rest = (held + more).partition(marker)
            if found:
                return rest
            # Its end may be the marker's beginning.
            output.add(held[: -len(marker)])
            held = held[-len(marker) :]
        raise EOFError
    finally:
        output.add(held)


async def _read_ending(
    guest: asyncio.StreamReader, rest: bytes, output: str, limits: RunLimits
) -> Outcome:
    if b"\n" not in rest:
        rest += await guest.readuntil(b"\n")
    if not (numbers := _NUMBERS.match(rest)):
        raise EOFError
    status, killed, free_blocks, free_inodes, size = map(int, numbers.groups())
    if killed:
        return Outcome(output, "memory")
    fault: RunFault | None = None
    if status:
        fault = "disk" if free_blocks <= _BLOCKS_OF_A_FULL_DISK or not free_inodes else "error"
    if not limits.artifact_bytes:
        return Outcome(output, fault, status)
    if size > limits.artifact_bytes:
        return Outcome(output, "artifact", status)
    begun = rest[numbers.end() :][:size]
    return Outcome(output, fault, status, begun + await guest.readexactly(size - len(begun)))
