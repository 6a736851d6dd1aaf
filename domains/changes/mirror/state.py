"""What a mirror has shown, and which tasks have moved since."""

from dataclasses import dataclass
from datetime import datetime
from typing import Final

from sqlalchemy import and_, func, or_, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.tasks import TaskStage
from domains.changes.tables import mirrored, mirrors, tasks
from domains.changes.views import PROPOSAL_LIFE
from domains.thoughts.tables import thoughts
from mind.tasks import Task
from substrate.db.log import now
from substrate.db.upserts import upsert
from substrate.settings.forges import ForgeAccess

MERGED_STAGES: Final[tuple[TaskStage, ...]] = ("merged", "judged", "graded", "reverted")
_OFFERED_STAGES: Final[tuple[TaskStage, ...]] = ("awaiting_approval", "snapshotting", "merging")
_ENDED_STAGES: Final[tuple[TaskStage, ...]] = ("dropped", "accepted", "declined")


@dataclass(frozen=True)
class MirrorState:
    commit: str | None = None
    failure: str | None = None
    failed_at: datetime | None = None
    paused_until: datetime | None = None


@dataclass(frozen=True)
class UnmirroredTask:
    """A task, and what the forge was last told of it."""

    thought: str
    number: int
    stage: TaskStage
    text_id: str
    redacted: bool
    item: int | None
    commit: str | None
    closed: bool


def mirror_key(access: ForgeAccess) -> str:
    """What its rows go by. One `owner/name` may be mirrored on both forges."""
    return access.repository if access.kind == "github" else access.address


async def read_mirror(connection: AsyncConnection, repository: str) -> MirrorState:
    facts = select(mirrors.c.commit, mirrors.c.failure, mirrors.c.failed_at, mirrors.c.paused_until)
    row = (await connection.execute(facts.filter_by(repository=repository))).first()
    return MirrorState(*row) if row else MirrorState()


async def note_mirror(connection: AsyncConnection, repository: str, **facts: object) -> None:
    await connection.execute(upsert(mirrors, {"repository": repository}, facts))


async def note_task(
    connection: AsyncConnection, repository: str, task: Task, **facts: object
) -> None:
    key = {"repository": repository, "thought": task.thought, "number": task.number}
    await connection.execute(upsert(mirrored, key, facts))


async def tasks_behind(connection: AsyncConnection, repository: str) -> list[UnmirroredTask]:
    """Redactions first, then the oldest. One that ended before it was ever shown is left out."""
    stage, shown = tasks.c.stage, mirrored.c
    lapsed = (stage == "queued") & (tasks.c.changed_at < now() - PROPOSAL_LIFE)
    showable = stage.in_((*_OFFERED_STAGES, *MERGED_STAGES)) | ((stage == "queued") & ~lapsed)
    moved = (shown.version != tasks.c.changed_seq) & (showable | stage.in_(_ENDED_STAGES))
    its = and_(
        shown.repository == repository,
        shown.thought == tasks.c.thought,
        shown.number == tasks.c.number,
    )
    due = or_(
        shown.thought.is_(None) & showable,
        ~shown.closed & (moved | lapsed),
        ~shown.blanked & thoughts.c.redacted,
    )
    rows = await connection.execute(
        select(tasks.c.thought, tasks.c.number, stage, thoughts.c.text_id, thoughts.c.redacted)
        .add_columns(shown.item, shown.commit, func.coalesce(shown.closed, False))
        .select_from(tasks)
        .join(thoughts, thoughts.c.id == tasks.c.thought)
        .outerjoin(mirrored, its)
        .where(due)
        .order_by(thoughts.c.redacted.desc(), tasks.c.changed_seq)
    )
    return [UnmirroredTask(*row) for row in rows]
