"""Removes a thought's or a decision's words, and leaves a tombstone. The chain stays whole."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Final, TypeVar

from sqlalchemy import select, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.errors import NotFound, Unavailable
from contract.events import DecisionRedacted, TaskMerged, ThoughtRedacted
from contract.shape import Shape
from contract.text import typed_id
from domains.changes.queries import read_tasks
from domains.changes.tables import tasks
from domains.decisions.tables import decisions, questions
from domains.thoughts.tables import thoughts
from substrate.db.database import Database
from substrate.db.log import Log, appending
from substrate.db.tables import texts
from substrate.git.trees import pinned_commits, unpin

Done = TypeVar("Done")

_ATTEMPTS: Final = 100
_LOCK_NOT_AVAILABLE: Final = "55P03"
_ERASE: Final = text("SELECT * FROM erase(:subject)")
# Other writers take the log's lock and these rows in either order. Giving way well before the
# server looks for deadlocks means that none of them is ever the victim.
_GIVE_WAY: Final = text("SET LOCAL lock_timeout = '100ms'")
REDACTED_CHANGES: Final = (
    select(tasks.c.thought)
    .join(thoughts, thoughts.c.id == tasks.c.thought)
    .where(tasks.c.kind == "change", thoughts.c.redacted)
)


class Redacted(Shape):
    id: str
    # False if it had been redacted before.
    changed: bool
    closed: bool = False
    texts: int = 0
    calls: int = 0
    daydreams: tuple[str, ...] = ()
    follow_ups: tuple[str, ...] = ()


async def retrying_on_lock(database: Database, erasing: Callable[[Log], Awaitable[Done]]) -> Done:
    for _ in range(_ATTEMPTS):
        try:
            async with appending(database) as log:
                await log.connection.execute(_GIVE_WAY)
                return await erasing(log)
        except DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) != _LOCK_NOT_AVAILABLE:
                raise
        await asyncio.sleep(secrets.SystemRandom().uniform(0, 0.2))
    raise Unavailable("The world was too busy, and nothing was redacted.", "Try again.")


def no_such_subject() -> NotFound:
    return NotFound(
        "No thought or decision has that id.",
        "Use the id that ends the address of its page.",
        commands=["events --type thought.injected"],
    )


async def redact_in(log: Log, subject: str, *, with_daydreams: bool = True) -> Redacted:
    subject, connection = typed_id(subject), log.connection
    tombstones: dict[str, ThoughtRedacted | DecisionRedacted] = {}
    thought = (await connection.execute(select(thoughts).filter_by(id=subject))).first()
    found = thought or (await connection.execute(select(decisions).filter_by(id=subject))).first()
    if found is None:
        raise no_such_subject()
    if found.redacted:
        return Redacted(id=subject, changed=False)
    closed = found.closed_at is None
    if thought:
        tombstones[subject] = ThoughtRedacted(thought=subject, closed=closed)
        dreams = await dreamt_from(connection, [thought.text_id]) if with_daydreams else []
        for dream, is_open in dreams:
            tombstones[dream] = ThoughtRedacted(thought=dream, closed=is_open)
    else:
        tombstones[subject] = DecisionRedacted(decision=subject, closed=closed)
        for later, is_open in await follow_ups(connection, subject):
            tombstones[later] = DecisionRedacted(decision=later, closed=is_open)
    counts = []
    for each, tombstone in tombstones.items():
        await log.append(tombstone, key=f"redaction/{each}")
        counts.append((await connection.execute(_ERASE, {"subject": each})).one())
    return Redacted(
        id=subject,
        changed=True,
        closed=closed,
        texts=sum(each.texts_erased for each in counts),
        calls=sum(each.calls_erased for each in counts),
        daydreams=tuple(tombstones)[1:] if thought else (),
        follow_ups=() if thought else tuple(tombstones)[1:],
    )


async def unpin_redacted_patches(connection: AsyncConnection, repository: Path) -> bool:
    """Keeps their unmerged commits out of snapshots. Returns whether any has had a task."""
    if not (gone := set(await connection.scalars(REDACTED_CHANGES))):
        return False
    kept = {m.commit for task in await read_tasks(connection, gone) for m in task.all(TaskMerged)}
    # By their messages, since a crash can leave a commit that the log never named.
    for commit, message in (await asyncio.to_thread(pinned_commits, repository)).items():
        if commit not in kept and message.rpartition(" thought ")[2] in gone:
            await asyncio.to_thread(unpin, repository, commit)
    return True


async def dreamt_from(
    connection: AsyncConnection, text_ids: Sequence[str]
) -> list[tuple[str, bool]]:
    """Each daydream whose dreamer had the words in mind, and whether it is open."""
    rows = await connection.execute(
        select(thoughts.c.id, thoughts.c.closed_seq.is_(None))
        .join(texts, (texts.c.thought == thoughts.c.id) & (texts.c.id == thoughts.c.text_id))
        .where(texts.c.quotes.bool_op("&&")(list(text_ids)))
        .order_by(thoughts.c.seq)
    )
    return [(dream, is_open) for dream, is_open in rows]


async def follow_ups(connection: AsyncConnection, decision: str) -> list[tuple[str, bool]]:
    """Each decision that holds a copy of that one's context, and whether it is open."""
    rows = await connection.execute(
        select(decisions.c.id, decisions.c.closed_at.is_(None))
        .join(questions, questions.c.decision == decisions.c.id)
        .where(
            questions.c.asked.has_key("follows"), questions.c.asked["follows"].astext == decision
        )
    )
    direct = [(later, is_open) for later, is_open in rows]
    return direct + [each for later, _ in direct for each in await follow_ups(connection, later)]
