"""For health checks: a file that is touched while this process reaches the server it works for."""

import asyncio
import os
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Final

from temporalio.api.workflowservice.v1 import GetSystemInfoRequest
from temporalio.client import Client
from temporalio.service import RPCError

LIVENESS_VARIABLE: Final = "HUMAN42_PULSE_FILE"
_EVERY: Final = timedelta(seconds=5)
_touching: Final[list[asyncio.Task[None]]] = []


def keep_touching(client: Client) -> None:
    """A later client takes the place of this one."""

    async def touch() -> None:
        while True:
            with suppress(RPCError, OSError):
                await client.workflow_service.get_system_info(
                    GetSystemInfoRequest(), timeout=_EVERY
                )
                Path(os.environ[LIVENESS_VARIABLE]).touch()
            await asyncio.sleep(_EVERY.total_seconds())

    if os.environ.get(LIVENESS_VARIABLE):
        while _touching:
            _touching.pop().cancel()
        _touching.append(asyncio.create_task(touch()))
