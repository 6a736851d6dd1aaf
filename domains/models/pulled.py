"""A provider that cannot be called: its hosts dial in at the gate, and pull each request."""

import asyncio
import json
from contextlib import suppress
from typing import Any, Final

from domains.world.pause_guard import PauseGuard
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.db.texts import new_id
from substrate.gate import jobs
from substrate.llm.failures import NoAnswer
from substrate.llm.server_errors import failure_of, may_have_billed, status_inside
from substrate.settings.models import Provider
from substrate.waiting import is_set_within

_LOOK_SECONDS: Final = 0.5


class PulledServer:
    """A model server on another host, which fetches its calls through the gate."""

    def __init__(self, provider: Provider, database: Database, pause_guard: PauseGuard) -> None:
        self._pause_guard = pause_guard
        self._provider = provider
        self._database = database
        self._listener = jobs.JobListener(database)

    async def send(self, request: dict[str, Any], queue: str) -> str:
        if not await self.answers():
            raise NoAnswer("unreachable")
        try:
            async with asyncio.timeout(self._provider.longest_seconds):
                status, reply = await self._have_it_pulled(new_id(), request, queue)
        except TimeoutError:
            # The model never had its full time, so this is an outage and no fault of the thought's.
            raise NoAnswer("unreachable", maybe_billed=True) from None
        if (failed := status if status >= 300 else status_inside(reply)) is not None:
            billed = status < 300 or may_have_billed(status, self._provider.server_kind)
            raise NoAnswer(failure_of(failed, reply), reply=reply, maybe_billed=billed)
        return reply

    async def answers(self) -> bool:
        async with self._database.autocommit() as connection:
            return bool(await jobs.present_hosts(connection, self._provider.hosts))

    async def key_is_unlimited(self) -> bool | None:
        return None

    async def close(self) -> None:
        await self._listener.close()

    async def _have_it_pulled(
        self, job: str, request: dict[str, Any], queue: str
    ) -> tuple[int, str]:
        try:
            with self._listener.ringing_for(job) as rung:
                async with self._database.autocommit() as connection:
                    hosts, body = self._provider.hosts, json.dumps(request)
                    await jobs.add_job(connection, job, hosts, queue, request["model"], body)
                return await self._await_answer(job, queue, rung)
        finally:
            # Its host hears of this at its next heartbeat, and stops the model.
            with suppress(DatabaseUnavailable):
                async with self._database.autocommit() as connection:
                    await jobs.remove_job(connection, job)

    async def _await_answer(self, job: str, queue: str, rung: asyncio.Event) -> tuple[int, str]:
        """Only the time in which a loaded model works on it counts toward the timeout."""
        working_since: tuple[int, float] | None = None
        while True:
            await is_set_within(rung, _LOOK_SECONDS)
            rung.clear()
            async with self._database.autocommit() as connection:
                seen = await jobs.look_at_job(connection, job)
            if seen and seen.status is not None:
                return seen.status, seen.reply or ""
            if seen is None or not (seen.held or await self.answers()):
                raise NoAnswer("unreachable", maybe_billed=seen is None or seen.handing > 0)
            # The gate hands nothing out meanwhile, which must not look like an outage.
            if not seen.held and (held := await self._pause_guard.holding(queue)):
                raise held
            if not seen.held or seen.loading:
                working_since = None
            elif working_since is None or working_since[0] != seen.handing:
                working_since = seen.handing, seen.heard_seconds
            # By the host's own heartbeats, so that one which has vanished runs up no time.
            elif seen.heard_seconds - working_since[1] > self._provider.timeout_seconds:
                raise NoAnswer("timeout", maybe_billed=True)
