"""One slot of an inference host: pulls a job, holds its lease while the model works, answers."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Final, NoReturn

import grpc
from tenacity import AsyncRetrying, retry_if_exception_type, wait_fixed

from contract.inference import LEASE_SECONDS, PULL_SECONDS, Answer, Job, Progress, Pull
from contract.shape import Shape
from substrate.gate import protocol
from substrate.gate.model_server import ModelServer, ServerDown

_RETRY_SECONDS: Final = 1
_HEARTBEAT_SECONDS: Final = 1
_ANSWER_SECONDS: Final = 3 * LEASE_SECONDS
_NO_SERVER: Final = "the model server does not answer, so no job is pulled"
_NO_GATE: Final = "the gate cannot be reached, or refuses this certificate; still trying"

_log = logging.getLogger(__name__)


class JobPuller:
    def __init__(self, channel: grpc.aio.Channel, server: ModelServer) -> None:
        self._channel = channel
        self._server = server
        self._trouble: str | None = None

    async def work(self) -> NoReturn:
        idle = True
        while True:
            # A host that does not pull is soon absent, and its models are set aside.
            if not await self._server.is_up(ask_again=idle):
                await self._put_up_with(_NO_SERVER)
                continue
            try:
                pulled = await self._call(protocol.PULL_JOB, Pull(loaded=self._server.loaded))
            except grpc.aio.AioRpcError:
                await self._put_up_with(_NO_GATE)
                continue
            self._trouble, idle = None, not pulled
            if pulled:
                await self._serve(Job.model_validate_json(pulled))

    async def _serve(self, job: Job) -> None:
        loading = job.model != self._server.loaded

        def on_loading() -> None:
            nonlocal loading
            loading = True

        working = asyncio.create_task(self._complete(job, on_loading))
        heard_at = time.monotonic()
        try:
            while not (await asyncio.wait([working], timeout=_HEARTBEAT_SECONDS))[0]:
                loading = loading and job.model != self._server.loaded
                try:
                    progress = Progress(lease=job.lease, loading=loading)
                    if await self._call(protocol.RENEW_JOB, progress) != protocol.HELD:
                        return
                    heard_at = time.monotonic()
                except grpc.aio.AioRpcError:
                    if time.monotonic() > heard_at + _ANSWER_SECONDS:
                        return
            working.result()
        finally:
            # Closing the connection is what makes a model server stop generating.
            working.cancel()

    async def _complete(self, job: Job, on_loading: Callable[[], None]) -> None:
        try:
            status, reply = await self._server.complete(job, on_loading)
        except ServerDown:
            # Its lease runs out, and it goes to another host, or comes back once the server has.
            return
        answer = Answer(lease=job.lease, status=status, reply=reply)
        if len(answer.model_dump_json().encode()) > protocol.PUT_MAX_BYTES:
            answer = Answer(lease=job.lease, status=422, reply="The reply is too large.")
        until_heard = AsyncRetrying(
            retry=retry_if_exception_type(grpc.aio.AioRpcError), wait=wait_fixed(_RETRY_SECONDS)
        )
        await until_heard(self._call, protocol.ANSWER_JOB, answer, _ANSWER_SECONDS)

    async def _call(self, method: str, message: Shape, seconds: float = 2 * PULL_SECONDS) -> bytes:
        call: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(method)
        return await call(message.model_dump_json().encode(), timeout=seconds, wait_for_ready=True)

    async def _put_up_with(self, trouble: str) -> None:
        if trouble != self._trouble:
            _log.warning(trouble)
        self._trouble = trouble
        await asyncio.sleep(_RETRY_SECONDS)
