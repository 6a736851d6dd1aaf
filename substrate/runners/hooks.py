"""Runs a hook in Monty, an interpreter with no files, network, clock or entropy of ours."""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Final, Self

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_monty import (
    Monty,
    MontyCrashedError,
    MontyError,
    MontyRuntimeError,
    MontySyntaxError,
    OSPolicy,
    ResourceLimits,
)

from contract import hooks
from contract.text import Untrusted, cleaned, shortened
from contract.vocabulary import HookFault

_LIMITS: Final[ResourceLimits] = {
    "max_feed_duration_secs": hooks.HOOK_CEILING_MS / 1000,
    "max_memory": hooks.HOOK_HEAP_BYTES,
    "max_recursion_depth": 100,
    "max_suspensions": 20,
}
_NO_OUTSIDE: Final[OSPolicy] = {
    "datetime": datetime(2000, 1, 1, tzinfo=UTC),
    "sleep": "zero",
    "random_start": {"seed": 0},
}
# The answer leaves as one string, so that building it counts against the hook's own limits.
_CALL: Final = """
import json as _json
_json.dumps([react(_given["ideas"], _given["outcomes"], _memory), _memory], sort_keys=True)
"""
_ANSWER: Final = TypeAdapter(
    tuple[list[Annotated[float, Field(strict=True, allow_inf_nan=False)]], dict[str, Any]]
)
_ANSWER_MAX_CHARS: Final = 4 * hooks.HOOK_MEMORY_MAX_BYTES
_FAULT_OF: Final[dict[type, HookFault]] = {TimeoutError: "time", MemoryError: "memory"}
_STUCK_SECONDS: Final = 10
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


class HookSandbox:
    """Uses the blocking pool from threads: the other can abort an exiting interpreter."""

    def __init__(self, processes: int = 2) -> None:
        self._pool = Monty(
            max_processes=processes,
            # By the processor's clock where there is one, so that a busy machine is no fault.
            execution_clock="cpu" if sys.platform == "linux" else "wall",
            request_timeout=_STUCK_SECONDS,
        )
        self._threads = ThreadPoolExecutor(processes)

    async def __aenter__(self) -> Self:
        self._pool.__enter__()
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._pool.__exit__(*exception)

    async def run(self, source: str, view: dict[str, Any], memory: bytes = NO_MEMORY) -> HookOutput:
        return await asyncio.wrap_future(self._threads.submit(self._run, source, view, memory))

    def _run(self, source: str, view: dict[str, Any], memory: bytes) -> HookOutput:
        try:
            with self._pool.checkout(
                script_name="hook.py", limits=_LIMITS, os_policy=_NO_OUTSIDE
            ) as session:
                answer = session.feed_run(
                    f"{source}\n{_CALL}",
                    inputs={"_given": view, "_memory": json.loads(memory)},
                    print_callback=lambda stream, text: None,
                )
        except MontyCrashedError as error:
            raise HookFaulted("time" if error.timed_out else "memory", "It was stopped.") from None
        except MontyError as error:
            fault = _FAULT_OF.get(type(error.exception()), "error")
            raise HookFaulted(fault, f"{_where(error, source)}{error}") from None
        return _reacted(answer, len(view["ideas"]))


def _where(error: MontyError, source: str) -> str:
    frames = error.traceback() if isinstance(error, MontyRuntimeError | MontySyntaxError) else []
    own = [frame.line for frame in frames if frame.line <= len(source.splitlines())]
    return f"line {own[-1]}: " if own else ""


def _reacted(answer: object, ideas: int) -> HookOutput:
    too_much = HookFaulted("result", f"Its memory is over {hooks.HOOK_MEMORY_MAX_BYTES:,} bytes.")
    not_moves = HookFaulted("result", "It must return a list with one number for each idea.")
    if not isinstance(answer, str) or len(answer) > _ANSWER_MAX_CHARS:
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
