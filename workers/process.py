"""What every long-running process does alike: read its orders, log, and stop."""

import asyncio
import inspect
import logging
import os
import signal
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Final

import uvloop

from substrate.draining import is_draining, start_draining
from substrate.gc_tuning import collect_steadily
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings, Telemetry
from substrate.telemetry.recording import set_sink
from workers.logs import start_logging

# The supervisor resolves the settings once, so that a restarted process agrees with the others.
SETTINGS_VARIABLE: Final = "HUMAN42_RESOLVED_SETTINGS"
# For a scratch world's broker: its login to the real world, whose cap its calls count against.
LEDGER_VARIABLE: Final = "HUMAN42_LEDGER_LOGIN"

_log = logging.getLogger(__name__)


def run_process(serve: Callable[[Settings, Folders], Coroutine[Any, Any, None]]) -> None:
    settings = Settings.model_validate_json(os.environ.pop(SETTINGS_VARIABLE))
    with _exporting(settings.telemetry, Path(inspect.getfile(serve)).stem):
        run_until_stopped(serve(settings, Folders.from_environment()))


@contextmanager
def _exporting(telemetry: Telemetry, process: str) -> Iterator[None]:
    if telemetry.otlp_url is None:
        yield
        return
    # Its libraries are slow to import, and most worlds export nothing.
    from substrate.telemetry.otlp import OtlpSink

    with closing(OtlpSink(telemetry, process)) as sink:
        set_sink(sink)
        yield


def run_until_stopped(work: Coroutine[Any, Any, None]) -> None:
    start_logging()
    collect_steadily()

    async def until_told_to_stop() -> None:
        serving = asyncio.create_task(work)

        def stop() -> None:
            # A second cancellation would break off the draining, and uvicorn repeats the signal.
            if not is_draining():
                start_draining()
                serving.cancel()

        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop)
        with suppress(asyncio.CancelledError):
            await serving

    try:
        uvloop.run(until_told_to_stop())
    except Exception:
        _log.exception("stopped")
        sys.exit(1)


async def run_together(*works: Coroutine[Any, Any, None]) -> None:
    """Unlike `gather`, once cancelled it waits for the last of them to drain, not the first."""
    try:
        async with asyncio.TaskGroup() as group:
            for work in works:
                group.create_task(work)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


def database_url(settings: Settings) -> str:
    if settings.database_url is None:
        raise LookupError("the process was started without a database_url")
    return settings.database_url
