"""The queue between the brokers and the inference hosts. Only the database's clock is used."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Final

from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.inference import LEASE_SECONDS, Answer, Job, Lease, Progress
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.gate.identity import Duty

NEW_JOB: Final = "new"

_LEASE: Final = timedelta(seconds=LEASE_SECONDS)
# Longer than a lease, so that a host which comes straight back is handed its job again.
_ABSENT_AFTER: Final = 1.5 * _LEASE
# How much sooner a job counts as having come if it spares the host a swap of models.
_HEAD_START: Final = timedelta(seconds=30)

_ADD: Final = text("""
    WITH added AS (
        INSERT INTO jobs (id, hosts, queue, model, request, wanted_until)
        VALUES (:id, :hosts, :queue, :model, :request, now() + :lease)
    ) SELECT pg_notify('jobs', :news)
""")
_LOOK: Final = text("""
    UPDATE jobs SET wanted_until = now() + :lease WHERE id = :id
    RETURNING leased_until > now(), handing, extract(epoch FROM leased_until)::float8, loading,
        status, reply
""")
_CLAIM: Final = text("""
    UPDATE jobs SET holder = :host, handing = handing + 1, leased_until = now() + :lease,
        loading = true
    WHERE id = (
        SELECT id FROM jobs
        WHERE :host = ANY (hosts) AND queue = ANY (:queues) AND status IS NULL
            AND leased_until < now() AND wanted_until > now()
        ORDER BY CASE WHEN model = :loaded THEN added_at - CAST(:head_start AS interval)
            ELSE added_at END
        LIMIT 1 FOR UPDATE SKIP LOCKED
    ) RETURNING id, handing, model, request
""")
_RENEW: Final = text("""
    UPDATE jobs SET leased_until = now() + :lease, loading = :loading
    WHERE (id, holder, handing) = (:job, :host, :handing) AND status IS NULL
        AND wanted_until > now()
""")
_ANSWER: Final = text("""
    UPDATE jobs SET status = :status, reply = :reply
    WHERE (id, holder, handing) = (:job, :host, :handing) AND status IS NULL
    RETURNING pg_notify('jobs', id)
""")
_SHOW_HOST: Final = text("""
    INSERT INTO presence VALUES (:duty || ' ' || :host, now())
    ON CONFLICT (process) DO UPDATE SET seen_at = now()
""")
_PRESENT_HOSTS: Final = text("""
    SELECT host FROM unnest(CAST(:hosts AS text[])) AS host
    JOIN presence ON process = :duty || ' ' || host
    WHERE seen_at > now() - CAST(:absent_after AS interval)
""")


@dataclass(frozen=True)
class JobState:
    """Where a job stands, as the broker that waits for it sees it."""

    held: bool
    handing: int
    # When its host was last heard from. Only differences between these mean anything.
    heard_seconds: float
    loading: bool
    status: int | None
    reply: str | None = field(repr=False)


async def add_job(
    connection: AsyncConnection,
    job: str,
    hosts: Sequence[str],
    queue: str,
    model: str,
    request: str,
) -> None:
    given = {"id": job, "hosts": list(hosts), "queue": queue, "model": model, "request": request}
    await connection.execute(_ADD, given | {"lease": _LEASE, "news": NEW_JOB})


async def look_at_job(connection: AsyncConnection, job: str) -> JobState | None:
    """Looking is also what keeps it wanted, so the jobs of a broker that died are never run."""
    row = (await connection.execute(_LOOK, {"id": job, "lease": _LEASE})).first()
    return JobState(*row) if row else None


async def remove_job(connection: AsyncConnection, job: str) -> None:
    await connection.execute(text("DELETE FROM jobs WHERE id = :id"), {"id": job})


async def forget_unwanted_jobs(connection: AsyncConnection) -> None:
    await connection.execute(text("DELETE FROM jobs WHERE wanted_until < now()"))


async def claim_job(
    connection: AsyncConnection, host: str, queues: Sequence[str], loaded: str | None
) -> Job | None:
    asked = {"host": host, "queues": list(queues), "loaded": loaded}
    given = asked | {"lease": _LEASE, "head_start": _HEAD_START}
    if (row := (await connection.execute(_CLAIM, given)).first()) is None:
        return None
    return Job(lease=Lease(job=row.id, handing=row.handing), model=row.model, request=row.request)


async def renew_lease(connection: AsyncConnection, host: str, progress: Progress) -> bool:
    given = progress.lease.wire() | {"host": host, "loading": progress.loading, "lease": _LEASE}
    return bool((await connection.execute(_RENEW, given)).rowcount)


async def answer_job(connection: AsyncConnection, host: str, answer: Answer) -> bool:
    # PostgreSQL cannot store a NUL.
    told = {"host": host, "status": answer.status, "reply": answer.reply.replace("\0", "")}
    return (await connection.execute(_ANSWER, answer.lease.wire() | told)).first() is not None


async def show_host(connection: AsyncConnection, host: str, duty: Duty = "inference") -> None:
    await connection.execute(_SHOW_HOST, {"duty": duty, "host": host})


async def present_hosts(
    connection: AsyncConnection, hosts: Sequence[str], duty: Duty = "inference"
) -> list[str]:
    given = {"duty": duty, "hosts": list(hosts), "absent_after": _ABSENT_AFTER}
    return list(await connection.scalars(_PRESENT_HOSTS, given))


class JobListener:
    """Ends a wait early when there is news of a job. News that is missed only costs that wait."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[asyncio.Event, str] = {}
        self._listening: asyncio.Task[None] | None = None

    @contextmanager
    def ringing_for(self, news: str) -> Iterator[asyncio.Event]:
        self._listening = self._listening or asyncio.create_task(self._listen())
        self._waiting[rung := asyncio.Event()] = news
        try:
            yield rung
        finally:
            del self._waiting[rung]

    async def close(self) -> None:
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])

    async def _listen(self) -> None:
        while True:
            with suppress(DatabaseUnavailable):
                async with self._database.listening(self._ring, "jobs") as listener:
                    while not listener.is_closed():
                        await asyncio.sleep(1)
            await asyncio.sleep(1)

    def _ring(self, news: str) -> None:
        for rung, awaited in self._waiting.items():
            if awaited == news:
                rung.set()
