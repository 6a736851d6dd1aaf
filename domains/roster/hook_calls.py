"""Calls an agent's hook on a runner, and checks what it answers."""

import json
from dataclasses import dataclass
from typing import Annotated, Any, Final

from pydantic import Field, TypeAdapter, ValidationError

from contract import hooks
from contract.runs import RunLimits
from contract.text import Untrusted, cleaned, shortened
from contract.vocabulary import HookFault
from substrate.runners.runner import Job, Runner

# The answer leaves as one string, so that building it counts against the hook's own limits.
_CALL: Final = """
import json as _json
_view, _memory = _json.loads(_given)
_json.dumps([react(_view["ideas"], _view["outcomes"], _memory), _memory], sort_keys=True)
"""
_ANSWER: Final = TypeAdapter(
    tuple[list[Annotated[float, Field(strict=True, allow_inf_nan=False)]], dict[str, Any]]
)
_LIMITS: Final = RunLimits(
    seconds=hooks.HOOK_CEILING_MS / 1000,
    memory_bytes=hooks.HOOK_HEAP_BYTES,
    output_bytes=4 * hooks.HOOK_MEMORY_MAX_BYTES,
)
NO_MEMORY: Final = b"{}"


class HookFaulted(Exception):
    def __init__(self, fault: HookFault, detail: str) -> None:
        super().__init__(fault)
        self.fault: HookFault = fault
        self.detail: Untrusted = shortened(cleaned(detail), 300)


@dataclass(frozen=True)
class HookOutput:
    moves_milli: tuple[int, ...]
    memory: bytes


async def run_hook(
    interpreter: Runner, source: str, view: dict[str, Any], memory: bytes = NO_MEMORY
) -> HookOutput:
    given = json.dumps([view, json.loads(memory)])
    ran = await interpreter.run(
        Job(("hook.py", _CALL), {"hook.py": source.encode()}, given, _LIMITS)
    )
    if ran.fault:
        raise HookFaulted(ran.fault if ran.fault in ("time", "memory") else "error", ran.output)
    return _reacted(ran.output, len(view["ideas"]))


def _reacted(answer: str, ideas: int) -> HookOutput:
    too_much = HookFaulted("result", f"Its memory is over {hooks.HOOK_MEMORY_MAX_BYTES:,} bytes.")
    not_moves = HookFaulted("result", "It must return a list with one number for each idea.")
    if len(answer) >= _LIMITS.output_bytes:
        raise too_much
    try:
        moves, remembered = _ANSWER.validate_json(answer)
    except ValidationError:
        raise not_moves from None
    if len(moves) != ideas:
        raise not_moves
    memory = json.dumps(remembered, separators=(",", ":")).encode()
    if len(memory) > hooks.HOOK_MEMORY_MAX_BYTES:
        raise too_much
    most = hooks.HOOK_MOVE_MAX_MILLI
    return HookOutput(tuple(round(min(max(1000 * move, -most), most)) for move in moves), memory)
