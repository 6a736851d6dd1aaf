"""What an inference host may do: pull the jobs that name it, and answer those that it holds."""

import time
from typing import Final

from contract.inference import PULL_SECONDS, Answer, Progress, Pull
from contract.steps import BROKER_QUEUE, INTAKE_QUEUE, OBSERVER_QUEUE
from substrate.db.database import Database
from substrate.gate import jobs, protocol
from substrate.gate.holds import QueueHolds
from substrate.gate.server import GateRequest, Methods, read_body
from substrate.waiting import is_set_within

# A lease that runs out sends no notification.
_LOOK_SECONDS: Final = 1
_QUEUES: Final = (BROKER_QUEUE, INTAKE_QUEUE, OBSERVER_QUEUE)


class InferenceService:
    """The gate's methods for inference hosts."""

    def __init__(
        self, database: Database, listener: jobs.JobListener, pause_guard: QueueHolds
    ) -> None:
        self._pause_guard = pause_guard
        self._database = database
        self._listener = listener

    @property
    def methods(self) -> Methods:
        return {
            protocol.PULL_JOB: self._pull,
            protocol.RENEW_JOB: self._renew,
            protocol.ANSWER_JOB: self._answer,
        }

    async def _pull(self, visit: GateRequest) -> bytes:
        pull, until = read_body(Pull, visit), time.monotonic() + PULL_SECONDS
        async with self._database.autocommit() as connection:
            await jobs.show_host(connection, visit.holder)
        with self._listener.ringing_for(jobs.NEW_JOB) as rung:
            while time.monotonic() < until:
                if free := [each for each in _QUEUES if not await self._pause_guard.holding(each)]:
                    async with self._database.autocommit() as connection:
                        if job := await jobs.claim_job(connection, visit.holder, free, pull.loaded):
                            return job.model_dump_json().encode()
                await is_set_within(rung, _LOOK_SECONDS)
                rung.clear()
        return b""

    async def _renew(self, visit: GateRequest) -> bytes:
        progress = read_body(Progress, visit)
        async with self._database.autocommit() as connection:
            await jobs.show_host(connection, visit.holder)
            held = await jobs.renew_lease(connection, visit.holder, progress)
        return protocol.HELD if held else b""

    async def _answer(self, visit: GateRequest) -> bytes:
        answer = read_body(Answer, visit)
        async with self._database.autocommit() as connection:
            held = await jobs.answer_job(connection, visit.holder, answer)
        return protocol.HELD if held else b""
