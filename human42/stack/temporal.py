"""The embedded Temporal server and its UI."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.service import RPCError

from human42.stack import private_network
from human42.stack.ports import LOOPBACK, free_port
from human42.stack.supervisor import PYTHON_MODULE, Service, Supervisor
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from substrate.settings.setup import TEMPORAL_UI_PATH
from workers.temporal import connect_to

_OPTIONS: Final = (
    "--log-level=error",
    "--sqlite-pragma=journal_mode=WAL",
    # A power cut may then cost Temporal its last moments, which the Mind redoes from the log.
    "--sqlite-pragma=synchronous=NORMAL",
    # With more partitions than pollers, tasks wait to be forwarded.
    "--dynamic-config-value=matching.numTaskqueueReadPartitions=1",
    "--dynamic-config-value=matching.numTaskqueueWritePartitions=1",
    # The engine then gets its own steps with no trip through a task queue.
    "--dynamic-config-value=system.enableActivityEagerExecution=true",
    # Left alone, it keeps every closed workflow in memory until it has over 100,000.
    '--dynamic-config-value=history.cacheTTL="3m"',
    '--dynamic-config-value=history.cacheBackgroundEvict={"Enabled":true}',
)


@dataclass(frozen=True)
class TemporalServer:
    address: str
    # Only the console is told of it, and shows it to the owner.
    ui_url: str | None
    is_open_to_others: bool = False


async def start_temporal(
    programs: Path, folders: Folders, supervisor: Supervisor, namespace: str, root_path: str = ""
) -> TemporalServer:
    state = folders.home / "temporal"
    # The server cannot open a database whose creation was interrupted.
    unfinished = state / "unfinished"
    if unfinished.exists():
        shutil.rmtree(state)
    if not (state / "state.db").exists():
        state.mkdir(mode=0o700, exist_ok=True)
        unfinished.touch()
    port, ui_port = free_port(), free_port()
    command: list[str | Path] = [
        *(*PYTHON_MODULE, private_network.__name__, f"{port},{ui_port}"),
        *(programs / "temporal", "server", "start-dev", "--db-filename=state.db"),
        *(f"--ip={LOOPBACK}", f"--port={port}", f"--ui-port={ui_port}"),
        *(f"--namespace={namespace}", f"--ui-public-path={root_path}{TEMPORAL_UI_PATH}"),
        *_OPTIONS,
    ]
    # Its heap is small, and Go would otherwise collect it many times in each tick.
    environment = {"HOME": str(state), "GOGC": "300"}
    await supervisor.start(Service("temporal", command, state, environment))
    address = f"{LOOPBACK}:{port}"
    named = Settings(temporal_address=address, temporal_namespace=namespace)
    await supervisor.until(lambda: serves(named), "Temporal")
    unfinished.unlink(missing_ok=True)
    is_open = (state / private_network.OPEN_TO_OTHERS).exists()
    return TemporalServer(address, f"http://{LOOPBACK}:{ui_port}", is_open)


async def serves(settings: Settings) -> bool:
    try:
        client = await connect_to(settings)
        await client.workflow_service.describe_namespace(
            DescribeNamespaceRequest(namespace=client.namespace)
        )
    except (RuntimeError, RPCError):
        return False
    return True
