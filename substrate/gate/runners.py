"""What a runner may do: work its own queue, and use the blobs of the tasks that it was handed."""

import re
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Final, TypeVar

from sqlalchemy.exc import IntegrityError
from temporalio.api.common.v1 import Payloads
from temporalio.api.failure.v1 import ApplicationFailureInfo, Failure
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice import v1 as calls
from temporalio.client import Client

from contract.runs import JobRequest
from contract.steps import RUNNER_QUEUE
from contract.workload_steps import RUN_JOB
from substrate.db.blobs import put_blob, read_small_blobs
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.db.job_blobs import put_parts, read_parts, stored_bytes
from substrate.gate import protocol
from substrate.gate.holds import QueueHolds
from substrate.gate.server import GateRequest, Methods
from substrate.gate.tokens import Grant, Refused, Tokens

Request = TypeVar(
    "Request",
    calls.RespondActivityTaskCompletedRequest,
    calls.RespondActivityTaskFailedRequest,
    calls.RespondActivityTaskCanceledRequest,
    calls.RecordActivityTaskHeartbeatRequest,
)

_SERVICE: Final = "/temporal.api.workflowservice.v1.WorkflowService"
_DIGEST: Final = re.compile(rb'"([0-9a-f]{64})"')
_POLL_SECONDS: Final = 70
_LATELY_SECONDS: Final = 2
_FAILED: Final = Failure(
    message="The runner failed.", application_failure_info=ApplicationFailureInfo(type="Runner")
)
_HELD: Final = Failure(
    message="The runner's queue is held.",
    application_failure_info=ApplicationFailureInfo(type="Held"),
)


class RunnerService:
    """Each request is built afresh, so that no field of a runner's choosing reaches Temporal."""

    def __init__(
        self, client: Client, database: Database, tokens: Tokens, pause_guard: QueueHolds
    ) -> None:
        self._pause_guard = pause_guard
        self._temporal = client.workflow_service
        self._namespace = client.namespace
        self._database = database
        self._tokens = tokens
        self._polling = 0
        self._handed_at = float("-inf")

    @property
    def present(self) -> bool:
        return bool(self._polling) or time.monotonic() < self._handed_at + _LATELY_SECONDS

    @property
    def methods(self) -> Methods:
        temporal: dict[str, Callable[[GateRequest], Awaitable[bytes]]] = {
            "GetSystemInfo": self._system_info,
            "DescribeNamespace": self._describe_namespace,
            "ShutdownWorker": self._shut_down,
            "PollActivityTaskQueue": self._poll,
            "RespondActivityTaskCompleted": self._complete,
            "RespondActivityTaskFailed": self._fail,
            "RespondActivityTaskCanceled": self._cancel,
            "RecordActivityTaskHeartbeat": self._heartbeat,
        }
        own = {
            protocol.GET_BLOB: self._get_blob,
            protocol.PUT_BLOB: self._put_blob,
            protocol.ASK_LEAVE: self._give_leave,
        }
        return {f"{_SERVICE}/{name}": work for name, work in temporal.items()} | own

    async def _system_info(self, visit: GateRequest) -> bytes:
        reply = await self._temporal.get_system_info(calls.GetSystemInfoRequest())
        return reply.SerializeToString()

    async def _describe_namespace(self, visit: GateRequest) -> bytes:
        asked = calls.DescribeNamespaceRequest(namespace=self._namespace)
        info = (await self._temporal.describe_namespace(asked)).namespace_info
        # Told of a capability, a worker would make calls that are refused here.
        info.ClearField("capabilities")
        return calls.DescribeNamespaceResponse(namespace_info=info).SerializeToString()

    async def _shut_down(self, visit: GateRequest) -> bytes:
        return b""

    async def _poll(self, visit: GateRequest) -> bytes:
        if (
            calls.PollActivityTaskQueueRequest.FromString(visit.body).task_queue.name
            != RUNNER_QUEUE
        ):
            raise Refused("A runner may poll only its own queue.")
        asked = calls.PollActivityTaskQueueRequest(
            namespace=self._namespace,
            task_queue=TaskQueue(name=RUNNER_QUEUE),
            identity=visit.holder,
        )
        seconds = min(visit.seconds_left or _POLL_SECONDS, _POLL_SECONDS)
        self._polling += 1
        try:
            if await self._pause_guard.holding(RUNNER_QUEUE):
                await self._pause_guard.wait(RUNNER_QUEUE, seconds / 2)
                return b""
            task = await self._temporal.poll_activity_task_queue(
                asked, timeout=timedelta(seconds=seconds)
            )
        finally:
            self._polling -= 1
        if task.task_token and await self._pause_guard.holding(RUNNER_QUEUE):
            # The poll began before the hold. The job counts as one that found no runner.
            await self._temporal.respond_activity_task_failed(
                calls.RespondActivityTaskFailedRequest(
                    namespace=self._namespace, task_token=task.task_token, failure=_HELD
                )
            )
            return b""
        if task.task_token:
            self._handed_at = time.monotonic()
            grant = _grant_for(task)
            task.task_token = self._tokens.seal(visit.holder, grant)
            await self._enclose(task, grant)
        return task.SerializeToString()

    async def _enclose(self, task: calls.PollActivityTaskQueueResponse, grant: Grant) -> None:
        # The task is taken by now, and the runner can still ask for what it lacks.
        with suppress(DatabaseUnavailable):
            small = await self._read(grant, grant.digests, protocol.SMALL_BLOB_MAX_BYTES)
            for digest, content in small.items():
                task.header.fields[protocol.ENCLOSED + digest].data = content

    async def _complete(self, visit: GateRequest) -> bytes:
        kind = calls.RespondActivityTaskCompletedRequest
        request = self._rebuilt(kind, visit)
        result = kind.FromString(visit.body).result
        if result.ByteSize() > protocol.RESULT_MAX_BYTES or len(result.payloads) != 1:
            raise Refused(f"A result is one payload of up to {protocol.RESULT_MAX_BYTES:,} bytes.")
        bare = Payloads()
        bare.payloads.add(data=result.payloads[0].data, metadata={"encoding": b"json/plain"})
        request.result.CopyFrom(bare)
        return (await self._temporal.respond_activity_task_completed(request)).SerializeToString()

    async def _fail(self, visit: GateRequest) -> bytes:
        request = self._rebuilt(calls.RespondActivityTaskFailedRequest, visit)
        request.failure.CopyFrom(_FAILED)
        return (await self._temporal.respond_activity_task_failed(request)).SerializeToString()

    async def _cancel(self, visit: GateRequest) -> bytes:
        request = self._rebuilt(calls.RespondActivityTaskCanceledRequest, visit)
        return (await self._temporal.respond_activity_task_canceled(request)).SerializeToString()

    async def _heartbeat(self, visit: GateRequest) -> bytes:
        kind = calls.RecordActivityTaskHeartbeatRequest
        request = self._rebuilt(kind, visit)
        job = self._tokens.open(visit.holder, kind.FromString(visit.body).task_token).job
        if job and await self._must_stop(job[1]):
            return calls.RecordActivityTaskHeartbeatResponse(
                cancel_requested=True
            ).SerializeToString()
        return (await self._temporal.record_activity_task_heartbeat(request)).SerializeToString()

    async def _must_stop(self, job: str) -> bool:
        """A job can run for hours, so a kill stops it too, and so does its workload's redaction."""
        if await self._pause_guard.is_killed():
            return True
        with suppress(DatabaseUnavailable):
            async with self._database.autocommit() as connection:
                return not await stored_bytes(connection, job)
        return False

    def _rebuilt(self, kind: type[Request], visit: GateRequest) -> Request:
        grant = self._tokens.open(visit.holder, kind.FromString(visit.body).task_token)
        return kind(namespace=self._namespace, task_token=grant.token, identity=visit.holder)

    async def _give_leave(self, visit: GateRequest) -> bytes:
        await self._pause_guard.check(RUNNER_QUEUE)
        return b""

    async def _get_blob(self, visit: GateRequest) -> bytes:
        digest = visit.body.decode(errors="replace")
        grant = self._tokens.open(visit.holder, visit.token)
        wanted = [digest] if digest in grant.digests else []
        if found := await self._read(grant, wanted, protocol.MESSAGE_MAX_BYTES):
            return found[digest]
        raise Refused("The task names no such blob.")

    async def _put_blob(self, visit: GateRequest) -> bytes:
        job = self._tokens.open(visit.holder, visit.token).job
        async with self._database.autocommit() as connection:
            if not job:
                return (await put_blob(connection, visit.body, keep=False)).encode()
            if await stored_bytes(connection, job[1]) > protocol.JOB_MAX_BYTES:
                raise Refused("The job has sent too much.")
            try:
                return (await put_parts(connection, job[0], job[1], [visit.body]))[0].encode()
            except IntegrityError:
                raise Refused("The job's workload is gone.") from None

    async def _read(self, grant: Grant, digests: Sequence[str], max_bytes: int) -> dict[str, bytes]:
        async with self._database.autocommit() as connection:
            if grant.job:
                return await read_parts(connection, grant.job[0], digests, max_bytes)
            return await read_small_blobs(connection, digests, max_bytes)


def _grant_for(task: calls.PollActivityTaskQueueResponse) -> Grant:
    inputs = [given.data for given in task.input.payloads]
    grant = Grant(task.task_token, [d.decode() for each in inputs for d in _DIGEST.findall(each)])
    if task.activity_type.name != RUN_JOB.name:
        return grant
    job = JobRequest.model_validate_json(inputs[0])
    life_seconds = task.start_to_close_timeout.seconds
    return replace(grant, job=(job.workload, job.name), life_seconds=life_seconds)
