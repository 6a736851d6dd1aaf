"""Each task queue's load, from Temporal's own statistics and from the runs that use the queue."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, timedelta
from typing import Final, get_args

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest, DescribeTaskQueueResponse
from temporalio.client import Client

from contract.control import HOLDS, Queue
from contract.queues import Load, QueueFailure, QueueStats, QueueView, RunView
from contract.steps import OBSERVER_QUEUE, WORKFLOW_QUEUES
from contract.workload_steps import PLAN_FAILED
from domains.queues.runs import RPC_TIMEOUT, RunReader
from domains.world.observations import read_priority
from domains.world.queries import open_incidents
from domains.world.temporal_links import TemporalLinks
from substrate.db.database import Database
from substrate.db.log import now

_QUEUES: Final = (*get_args(Queue), OBSERVER_QUEUE)
_RECENT: Final = timedelta(hours=1)
# A poll lasts a minute. Temporal goes on listing a poller for five.
_POLLED_WITHIN: Final = timedelta(seconds=90)
_FAILURES_SHOWN: Final = 5


async def read_queue_stats(
    client: Client, database: Database, links: TemporalLinks | None = None
) -> QueueStats:
    async with database.snapshot() as connection:
        holds = [each for each in await open_incidents(connection) if each.kind in HOLDS]
        prioritised, until = await read_priority(connection) or (None, None)
    reader = RunReader(client, holds, links)
    (running, unexamined), failed, described = await asyncio.gather(
        reader.open_runs(),
        reader.failed_runs(_RECENT),
        asyncio.gather(*(_describe(client, name) for name in _QUEUES)),
    )
    runs = running + failed
    queues = (
        QueueView(
            name=name,
            load=_load(name, parts, running, failed),
            backlog_by_priority=_backlog_by_priority(parts),
            priority="high" if name == prioritised else "normal",
            priority_until=until if name == prioritised else None,
            holds=tuple(each for each in holds if each.holds(name)),
            failures=tuple(_failures(name, runs)[:_FAILURES_SHOWN]),
            url=links and links.queue(name),
        )
        for name, parts in zip(_QUEUES, described, strict=True)
    )
    return QueueStats(queues=tuple(queues), unexamined_runs=unexamined)


async def _describe(client: Client, name: str) -> list[DescribeTaskQueueResponse]:
    """Temporal keeps a queue's activities and its workflow tasks apart."""
    types = [TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY]
    if name in WORKFLOW_QUEUES:
        types.append(TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW)
    requests = (
        DescribeTaskQueueRequest(
            namespace=client.namespace,
            task_queue=TaskQueue(name=name),
            task_queue_type=each,
            report_stats=True,
        )
        for each in types
    )
    describe = client.workflow_service.describe_task_queue
    return [await describe(request, timeout=RPC_TIMEOUT) for request in requests]


def _load(
    name: str,
    parts: Sequence[DescribeTaskQueueResponse],
    running: Sequence[RunView],
    failed: Sequence[RunView],
) -> Load:
    stats, lately = [part.stats for part in parts], now() - _POLLED_WITHIN
    pollers = [each for part in parts for each in part.pollers]
    waits = [wait for run in running for wait in run.waits if wait.queue == name]
    states = Counter(wait.state for wait in waits)
    return Load(
        backlog=sum(each.approximate_backlog_count for each in stats),
        oldest_seconds=max(each.approximate_backlog_age.ToSeconds() for each in stats),
        added_per_minute=round(60 * sum(each.tasks_add_rate for each in stats)),
        taken_per_minute=round(60 * sum(each.tasks_dispatch_rate for each in stats)),
        pollers=len({p.identity for p in pollers if p.last_access_time.ToDatetime(UTC) > lately}),
        queued=states["queued"] + states["held"],
        running=states["running"],
        longest_running_seconds=max((w.seconds for w in waits if w.state == "running"), default=0),
        failing=states["failing"],
        failed_runs=sum(run.queue == name and not _is_the_plans_fault(run) for run in failed),
    )


def _is_the_plans_fault(run: RunView) -> bool:
    """A workload whose tests fail says nothing about its queue."""
    return run.failure is not None and run.failure.kind == PLAN_FAILED


def _backlog_by_priority(parts: Sequence[DescribeTaskQueueResponse]) -> dict[int, int]:
    counts = Counter[int]()
    for part in parts:
        for key, stats in part.stats_by_priority_key.items():
            counts[key] += stats.approximate_backlog_count
    return dict(sorted((+counts).items()))


def _failures(name: str, runs: Sequence[RunView]) -> list[QueueFailure]:
    """The steps that have been tried most often, and then the runs that ended last."""
    retried = [
        QueueFailure(run=run.id, step=w.step, attempt=w.attempt, failure=w.failure, url=run.url)
        for run in runs
        for w in run.waits
        if w.queue == name and w.failure
    ]
    ended = [
        QueueFailure(run=run.id, failure=run.failure, url=run.url)
        for run in runs
        if run.queue == name and run.failure
    ]
    return sorted(retried + ended, key=lambda each: -(each.attempt or 0))
