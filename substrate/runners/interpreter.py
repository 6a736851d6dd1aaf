"""Runs Python in Monty, an interpreter with no files, network, clock or entropy of ours."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Final, Self

from pydantic_monty import (
    Monty,
    MontyCrashedError,
    MontyError,
    MontyRuntimeError,
    MontySyntaxError,
    OSPolicy,
    ResourceLimits,
)

from contract.runs import RunFault
from substrate.runners.runner import Job, Outcome

_NO_OUTSIDE: Final[OSPolicy] = {
    "datetime": datetime(2000, 1, 1, tzinfo=UTC),
    "sleep": "zero",
    "random_start": {"seed": 0},
}
_FAULT_OF: Final[dict[type, RunFault]] = {TimeoutError: "time", MemoryError: "memory"}
_STUCK_SECONDS: Final = 10


class Interpreter:
    """A job's command names its file, and then the code to run after that file.

    That code finds the input in `_given`, and the value of its last line is the output. The
    blocking pool is used from threads, because the other can abort an exiting process.
    """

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

    async def run(self, job: Job) -> Outcome:
        return await asyncio.wrap_future(self._threads.submit(self._run, job))

    def _run(self, job: Job) -> Outcome:
        name, call = job.command
        source, most = job.files[name].decode(), job.limits.output_bytes
        limits: ResourceLimits = {
            "max_feed_duration_secs": job.limits.seconds,
            "max_memory": job.limits.memory_bytes,
            "max_recursion_depth": 100,
            "max_suspensions": 20,
        }
        try:
            with self._pool.checkout(
                script_name=name, limits=limits, os_policy=_NO_OUTSIDE
            ) as session:
                answer = session.feed_run(
                    f"{source}\n{call}",
                    inputs={"_given": job.given},
                    print_callback=lambda stream, text: None,
                )
        except MontyCrashedError as error:
            return Outcome("It was stopped.", "time" if error.timed_out else "memory")
        except MontyError as error:
            fault = _FAULT_OF.get(type(error.exception()), "error")
            return Outcome(f"{_where(error, source)}{error}"[:most], fault)
        return Outcome(str(answer)[:most])


def _where(error: MontyError, source: str) -> str:
    frames = error.traceback() if isinstance(error, MontyRuntimeError | MontySyntaxError) else []
    own = [frame.line for frame in frames if frame.line <= len(source.splitlines())]
    return f"line {own[-1]}: " if own else ""
