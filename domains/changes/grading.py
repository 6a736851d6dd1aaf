"""Gives effect to a judge's grade, between ticks: standing moves, and harm opens a revert."""

import asyncio
from pathlib import Path

from sqlalchemy import Exists, exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.tasks import REVERT
from domains.changes.queries import keep, read_backing, read_circumstances, read_tasks
from domains.changes.tables import tasks
from domains.roster.queries import read_members
from domains.thoughts.tables import thoughts
from domains.world.queries import read_parameters
from mind.closing import pay_grade
from mind.tasks import Task
from substrate.db.log import Log
from substrate.git.patches import packed
from substrate.git.trees import edits_between, read_tree


async def judged_thoughts(connection: AsyncConnection) -> list[str]:
    return list(await connection.scalars(select(tasks.c.thought).filter_by(stage="judged")))


async def settle_grades(log: Log, repository: Path) -> None:
    connection = log.connection
    if not (judged := await judged_thoughts(connection)):
        return
    tick = (await read_circumstances(connection)).completed_tick
    parameters = await read_parameters(connection)
    for task in sorted(await read_tasks(connection, judged), key=lambda task: task.version):
        graded = task.event(e.TaskGraded, grade=task.latest(e.TaskJudged).grade)
        stances = {vote.agent: vote.stance for vote in await read_backing(connection, task.thought)}
        await log.extend(
            [graded, *pay_grade(tick, graded, stances, await read_members(connection), parameters)]
        )
        if graded.grade == "harmful" and not await connection.scalar(
            select(is_redacted(task.thought))
        ):
            await _open_revert(log, task, repository)


async def _open_revert(log: Log, task: Task, repository: Path) -> None:
    patch = task.latest(e.TaskChecked)
    after, before = [
        await asyncio.to_thread(read_tree, repository, each) for each in (patch.commit, patch.base)
    ]
    undoing = await keep(log, task, packed(edits_between(after, before)))
    revert = {"thought": task.thought, "number": REVERT}
    await log.extend(
        [
            e.RevertOpened(**revert),
            e.PatchGiven(**revert, author="revert", base=patch.commit, edits=undoing),
        ]
    )


def is_redacted(thought: str) -> Exists:
    return exists().where(thoughts.c.id == thought, thoughts.c.redacted)
