"""The patches and proposals that wait for the owner."""

from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.tasks import TaskStage, TaskView
from contract.views import ThoughtView
from domains.changes.service import SHOWN_MAX, current_code
from domains.changes.tables import tasks
from domains.changes.views import PROPOSAL_LIFE
from domains.thoughts.queries import describe
from domains.thoughts.tables import thoughts
from substrate.db.log import now


@dataclass(frozen=True)
class Approval:
    thought: ThoughtView
    task: TaskView
    code: str


@dataclass(frozen=True)
class PendingApprovals:
    """What waits for the owner: the oldest patches and tasks, and the newest proposals."""

    approvals: list[Approval]
    unstaffed: list[ThoughtView]
    proposals: list[ThoughtView]
    not_shown: int


async def read_pending(connection: AsyncConnection, site: str) -> PendingApprovals:
    joined = select(
        thoughts, tasks.c.changed_seq.label("version"), func.count().over().label("total")
    ).join(tasks, tasks.c.thought == thoughts.c.id)
    found: dict[TaskStage, list[ThoughtView]] = {}
    not_shown = 0
    for stage in ("awaiting_approval", "implementing", "queued"):
        query = joined.where(tasks.c.stage == stage).order_by(tasks.c.changed_seq)
        if stage == "queued":
            query = query.where(tasks.c.changed_at > now() - PROPOSAL_LIFE)
            query = query.order_by(None).order_by(tasks.c.changed_seq.desc())
        rows = (await connection.execute(query.limit(SHOWN_MAX))).all()
        found[stage] = await describe(connection, rows, site)
        not_shown += rows[0].total - len(rows) if rows else 0
    return PendingApprovals(
        approvals=[
            Approval(each, task, await current_code(connection, each.id))
            for each in found["awaiting_approval"]
            if (task := each.revert or each.task)
        ],
        unstaffed=[
            each
            for each in found["implementing"]
            if (task := each.revert or each.task) and task.status == "unstaffed"
        ],
        proposals=found["queued"],
        not_shown=not_shown,
    )
