"""Gives effect to a judge's grade, between ticks: standing moves, and harm opens a revert."""

import asyncio
from pathlib import Path

from sqlalchemy import Exists, exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.tasks import REVERT
from domains.changes.queries import keep, moving, read_tasks
from domains.changes.tables import tasks
from domains.thoughts.tables import thoughts
from domains.world.current_state import CurrentState
from domains.world.queries import is_between_ticks
from mind.tasks import Task
from substrate.db.database import Database
from substrate.db.log import Log
from substrate.git.patches import packed
from substrate.git.trees import edits_between, read_tree


async def judged_thoughts(connection: AsyncConnection) -> list[str]:
    return list(await connection.scalars(select(tasks.c.thought).filter_by(stage="judged")))


async def settle_grades(database: Database, world: CurrentState, repository: Path) -> None:
    async with database.autocommit() as connection:
        due = await judged_thoughts(connection)
        judged = await read_tasks(connection, due) if due else []
    for task in sorted(judged, key=lambda task: task.version):
        graded = task.event(e.TaskGraded, grade=task.latest(e.TaskJudged).grade)
        patch = task.latest(e.TaskChecked)
        harmful = graded.grade == "harmful"
        undoing = await asyncio.to_thread(_undoing, repository, patch) if harmful else None
        await world.read()
        async with moving(database, task) as log:
            if log and await is_between_ticks(log.connection):
                await log.extend(
                    [graded, *(await world.read_on(log.connection)).payment_for(graded)]
                )
                if undoing and not await log.connection.scalar(select(is_redacted(task.thought))):
                    await _open_revert(log, task, undoing)


def _undoing(repository: Path, patch: e.TaskChecked) -> str:
    after, before = (read_tree(repository, each) for each in (patch.commit, patch.base))
    return packed(edits_between(after, before))


async def _open_revert(log: Log, task: Task, undoing: str) -> None:
    revert, base = {"thought": task.thought, "number": REVERT}, task.latest(e.TaskChecked).commit
    edits = await keep(log, task, undoing)
    await log.extend(
        [e.RevertOpened(**revert), e.PatchGiven(**revert, author="revert", base=base, edits=edits)]
    )


def is_redacted(thought: str) -> Exists:
    return exists().where(thoughts.c.id == thought, thoughts.c.redacted)
