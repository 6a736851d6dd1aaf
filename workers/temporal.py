"""The one way to reach Temporal, and the one way to make a worker."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, Final

from temporalio import activity
from temporalio.client import Client, TLSConfig
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import KeepAliveConfig, RPCError, RPCStatusCode
from temporalio.worker import (
    ActivityInboundInterceptor,
    ExecuteActivityInput,
    Interceptor,
    PollerBehaviorSimpleMaximum,
    Replayer,
    Worker,
)
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_exponential

from contract.errors import InvalidRequest
from contract.steps import BROKER_QUEUE, ENGINE_QUEUE
from substrate.gate.protocol import KEEPALIVE_MS
from substrate.settings.folders import Folders
from substrate.settings.hosts import NamesTemporal
from substrate.settings.schema import Settings
from substrate.settings.secret_files import read_key
from substrate.settings.values import is_loopback
from workers.liveness import keep_touching
from workers.logs import safe_summary
from workers.tracing import TracingInterceptor

HEARTBEAT_SECONDS: Final = 3
RPC_TIMEOUT: Final = timedelta(seconds=5)
# After a cut, a runner would otherwise wait on a dead connection for most of a minute.
GATE_KEEPALIVE: Final = KeepAliveConfig(KEEPALIVE_MS, KEEPALIVE_MS)
# Enough for a whole triage of 100 agents to be handed over at once.
_SLOTS: Final = {ENGINE_QUEUE: 128}
# A task that finds no poll waiting is stored and read back, so each seat of a tick has one.
_POLLS: Final = {BROKER_QUEUE: PollerBehaviorSimpleMaximum(32)}
# Steps on a workflow's own queue come back with the answer to its task, if the server allows that.
_EAGER_STEPS_MAX: Final = 128
_ATTEMPTS_IN_SILENCE: Final = 50
# Five times a second while a world starts, and then ever less often.
_RECONNECT_PACE: Final = wait_exponential(multiplier=0.002, exp_base=1.1, min=0.2, max=5)

_log = logging.getLogger(__name__)


def sandbox() -> SandboxedWorkflowRunner:
    # These hold no state, and importing them afresh for each workflow costs more than a tick.
    pure = SandboxRestrictions.default.with_passthrough_modules("contract", "mind")
    return SandboxedWorkflowRunner(pure)


async def connect(
    address: str,
    namespace: str,
    tls: TLSConfig | None = None,
    keepalive: KeepAliveConfig = KeepAliveConfig.default,
    api_key: str | None = None,
) -> Client:
    return await Client.connect(
        address,
        namespace=namespace,
        # A key goes in the clear only to this machine.
        tls=tls or bool(api_key and not is_loopback(f"//{address}")),
        api_key=api_key,
        keep_alive_config=keepalive,
        data_converter=pydantic_data_converter,
    )


async def connect_to(world: NamesTemporal) -> Client:
    return await connect(*_connection_options(world), api_key=_api_key(world))


async def connect_when_up(
    address: str,
    namespace: str,
    tls: TLSConfig | None = None,
    keepalive: KeepAliveConfig = KeepAliveConfig.default,
    api_key: str | None = None,
) -> Client:
    def complain(attempt: RetryCallState) -> None:
        if attempt.attempt_number == _ATTEMPTS_IN_SILENCE:
            _log.warning("%s cannot be reached, or refuses this process. Still trying.", address)

    patiently = AsyncRetrying(
        retry=retry_if_exception_type(RuntimeError), wait=_RECONNECT_PACE, after=complain
    )
    client: Client = await patiently(connect, address, namespace, tls, keepalive, api_key)
    keep_touching(client)
    return client


async def connect_patiently(settings: Settings) -> Client:
    return await connect_when_up(*_connection_options(settings), api_key=_api_key(settings))


def _connection_options(world: NamesTemporal) -> tuple[str, str, TLSConfig | None]:
    if world.temporal_address is None:
        raise LookupError("the process was started without a temporal_address")
    if world.temporal_tls is None:
        return world.temporal_address, world.temporal_namespace, None
    tls = TLSConfig(
        server_root_ca_cert=_pem(world.temporal_tls.ca_file, "ca_file"),
        client_cert=_pem(world.temporal_tls.cert_file, "cert_file"),
        client_private_key=_pem(world.temporal_tls.key_file, "key_file"),
        domain=world.temporal_tls.server_name,
    )
    return world.temporal_address, world.temporal_namespace, tls


def _api_key(world: NamesTemporal) -> str | None:
    if (file := world.temporal_api_key_file) is None:
        return None
    return read_key(Folders.from_environment().home, file, "temporal_api_key_file")


def _pem(file: str | None, setting: str) -> bytes | None:
    if file is None:
        return None
    home = Folders.from_environment().home
    with suppress(OSError):
        if b"-----BEGIN" in (pem := (home / Path(file).expanduser()).read_bytes()):
            return pem
    raise InvalidRequest(
        f"{setting} under [temporal_tls] names no PEM file that can be read.",
        f"Give its path, relative to {home}.",
    )


@contextmanager
def ignoring(*statuses: RPCStatusCode) -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status not in statuses:
            raise


def make_worker(
    client: Client,
    queue: str,
    activities: Sequence[Callable[..., Any]],
    workflows: Sequence[type] = (),
    guards: Sequence[Interceptor] = (),
    drain_seconds: float = 0,
) -> Worker:
    return Worker(
        client,
        task_queue=queue,
        graceful_shutdown_timeout=timedelta(seconds=drain_seconds),
        activities=activities,
        workflows=workflows,
        workflow_runner=sandbox(),
        interceptors=[TracingInterceptor(), _Guard(), *guards],
        max_concurrent_activities=_SLOTS.get(queue),
        activity_task_poller_behavior=_POLLS.get(queue),
        max_eager_activity_reservations_per_workflow_task=_EAGER_STEPS_MAX,
        max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
        # After a restart, how long a workflow waits for the worker that last held it.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=3),
    )


def make_replayer(workflows: Sequence[type]) -> Replayer:
    return Replayer(
        workflows=workflows, workflow_runner=sandbox(), data_converter=pydantic_data_converter
    )


class _Guard(Interceptor):
    """Wraps every activity in `_GuardedActivity`."""

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:  # noqa: A002
        return _GuardedActivity(next)


class _GuardedActivity(ActivityInboundInterceptor):
    """Heartbeats for slow work, and keeps the text of any error out of the history."""

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:  # noqa: A002
        info = activity.info()
        beating = asyncio.create_task(_heartbeat()) if info.heartbeat_timeout else None
        try:
            return await super().execute_activity(input)
        except Exception as error:
            if getattr(error, "category", None) == ApplicationErrorCategory.BENIGN:
                raise
            facts = {
                "workflow": info.workflow_id,
                "sync": info.activity_type,
                "attempt": info.attempt,
            }
            _log.warning("activity failed", exc_info=True, extra={"facts": facts})
            if isinstance(error, ApplicationError):
                raise
            raise ApplicationError(safe_summary(error), type=type(error).__name__) from None
        finally:
            if beating:
                beating.cancel()


async def _heartbeat() -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        activity.heartbeat()
