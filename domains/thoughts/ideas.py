"""Reads what each open thought's workflow has to do next."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.addresses import page_url
from contract.steps import IdeaState
from contract.text import Untrusted
from contract.vocabulary import Origin, Stage, ThoughtKind, Topic
from domains.changes.queries import UNSETTLED, read_circumstances, read_task
from domains.changes.tables import tasks
from domains.thoughts.tables import thoughts
from mind.tasks import next_step
from substrate.db.texts import read_texts


@dataclass(frozen=True)
class ThoughtAtIntake:
    text_id: str
    text: Untrusted
    stated_kind: ThoughtKind | None
    origin: Origin
    stated_topic: Topic | None


async def idea_state(connection: AsyncConnection, thought: str, site: str) -> IdeaState:
    found = await connection.execute(select(thoughts.c.stage).where(thoughts.c.id == thought))
    idea = IdeaState(thought=thought, stage=found.scalar_one(), page=page_url(site, thought))
    if idea.stage != "graduated" or (task := await read_task(connection, thought)) is None:
        return idea
    step = next_step(task, await read_circumstances(connection))
    return idea.model_copy(update={"task": task.stage if step else None, "step": step})


async def awaiting_intake(
    connection: AsyncConnection, thought: str, stage: Stage
) -> ThoughtAtIntake | None:
    """None once the thought has moved past `stage`."""
    wanted = select(thoughts).where(thoughts.c.id == thought, thoughts.c.stage == stage)
    if (row := (await connection.execute(wanted)).first()) is None:
        return None
    # It may have been redacted since the row was read.
    stored = (await read_texts(connection, [row.text_id])).get(row.text_id)
    if stored is None:
        return None
    return ThoughtAtIntake(row.text_id, stored.text, row.kind, row.origin, row.about)


async def open_ideas(
    connection: AsyncConnection, site: str, *, after: int = 0, limit: int | None = None
) -> Sequence[tuple[int, IdeaState]]:
    """Each with the place in the log at which it was opened, oldest first."""
    later = select(thoughts.c.opened_seq, thoughts.c.id, thoughts.c.stage).where(
        thoughts.c.opened_seq > after
    )
    either = later.where(thoughts.c.closed_seq.is_(None)).union(
        later.where(thoughts.c.id.in_(select(tasks.c.thought).where(UNSETTLED)))
    )
    return [
        (
            seq,
            IdeaState(
                thought=thought,
                stage=stage,
                page=page_url(site, thought),
                step="look" if stage == "graduated" else None,
            ),
        )
        for seq, thought, stage in await connection.execute(
            either.order_by("opened_seq").limit(limit)
        )
    ]
