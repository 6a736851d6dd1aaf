"""Redaction, the same for the command, the console, the engine and a restore."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.decisions import Asked
from contract.errors import NotFound
from contract.events import ThoughtRedacted
from contract.recovery import RedactionReach
from contract.text import typed_id
from domains.changes import erase as roster
from domains.changes.tables import tasks
from domains.decisions.queries import find_decision
from domains.privacy import tombstones
from domains.privacy.redaction import (
    REDACTED_CHANGES,
    Redacted,
    dreamt_from,
    follow_ups,
    no_such_subject,
    redact_in,
    retrying_on_lock,
    unpin_redacted_patches,
)
from domains.privacy.tombstone_cache import remember_tombstones
from domains.roster.repository import repository_lock
from domains.thoughts.queries import find_thought
from domains.world.queries import read_world_id
from substrate.db.database import Database
from substrate.db.log import Append, Log, append_once, latest_event
from substrate.db.tables import texts
from substrate.db.texts import read_texts, text_of
from substrate.git.trees import prune
from substrate.settings.folders import Folders


async def reach_of(connection: AsyncConnection, repository: Path, subject: str) -> RedactionReach:
    """What redacting it would take away. Of one that is redacted, what git's history has left."""
    try:
        row = await find_thought(connection, subject)
    except NotFound:
        return await _reach_of_decision(connection, subject)
    merged = await roster.merged_words(connection, repository, row.id)
    copies = (await roster.copies_in_log(connection, merged))[0] if merged else []
    own = [*await connection.scalars(select(texts.c.id).filter_by(thought=row.id)), *copies]
    quoting = select(func.count()).where(texts.c.id.in_(own) | texts.c.quotes.overlap(own))
    patches = select(func.count()).where(tasks.c.thought == row.id, tasks.c.kind == "change")
    return RedactionReach(
        id=row.id,
        kind="thought",
        words=text_of(await read_texts(connection, [row.text_id]), row.text_id),
        is_open=row.closed_seq is None,
        texts=await connection.scalar(quoting),
        daydreams=[dream for dream, _ in await dreamt_from(connection, [row.text_id, *copies])],
        has_patches=bool(await connection.scalar(patches)),
        retired=merged.newcomers if merged else (),
        put_back=[path for path, old in merged.originals.items() if old] if merged else (),
        merged_commit=merged and merged.commit,
    )


async def _reach_of_decision(connection: AsyncConnection, subject: str) -> RedactionReach:
    try:
        row = await find_decision(connection, subject)
    except NotFound:
        raise no_such_subject() from None
    question = Asked.model_validate(row.asked).question
    return RedactionReach(
        id=row.id,
        kind="decision",
        words=question,
        is_open=not row.closed_at,
        follow_ups=[later for later, _ in await follow_ups(connection, row.id)],
    )


async def redact(
    database: Database, folders: Folders, subject: str, *, purge_history: bool = False
) -> Redacted:
    async with repository_lock(database), database.autocommit() as connection:
        merged = await roster.merged_words(connection, folders.roster, typed_id(subject))
        done = await retrying_on_lock(database, lambda log: erase(log, subject, merged))
        # Where the repository is read-only, as in the api's container, the engine does this next.
        if os.access(folders.roster / ".git", os.W_OK):
            append = partial(append_once, database)
            await clean_repository(connection, append, folders.roster)
            if purge_history:
                await purge(connection, append, folders.roster, done.id)
        names = await tombstones.read_tombstones(connection)
    await remember_on_this_machine(database, folders, names)
    return done


async def erase(
    log: Log, subject: str, merged: roster.MergedWords | None, *, with_daydreams: bool = True
) -> Redacted:
    """The database's part. Done again, it erases whatever an earlier release left."""
    done = await redact_in(log, subject, with_daydreams=with_daydreams)
    if merged is None:
        return done
    copies, hooks = await roster.copies_in_log(log.connection, merged)
    dreams = [dream for dream, _ in await dreamt_from(log.connection, copies)]
    for dream in dreams:
        await redact_in(log, dream, with_daydreams=False)
    await roster.erase_copies(log.connection, merged, copies, hooks)
    more = {"daydreams": (*done.daydreams, *dreams), "texts": done.texts + len(copies)}
    return done.model_copy(update=more | {"changed": done.changed or bool(copies)})


async def clean_repository(connection: AsyncConnection, append: Append, repository: Path) -> None:
    """Git's part, for every redacted thought. In a running world it needs `repository_lock`."""
    for thought in sorted(set(await connection.scalars(REDACTED_CHANGES))):
        merged = await roster.merged_words(connection, repository, thought)
        # One that an earlier release redacted keeps its agent, until it is redacted again.
        if merged and not (await roster.copies_in_log(connection, merged))[0]:
            await roster.take_out_of_roster(connection, append, repository, merged)
    if await unpin_redacted_patches(connection, repository):
        await asyncio.to_thread(prune, repository)


async def purge(
    connection: AsyncConnection, append: Append, repository: Path, thought: str
) -> None:
    if merged := await roster.merged_words(connection, repository, thought):
        await roster.purge_from_history(connection, append, repository, merged)
        await tombstones.add_tombstone(connection, tombstones.purge(thought))


async def remember_on_this_machine(
    database: Database, folders: Folders, names: Sequence[str]
) -> None:
    async with database.autocommit() as connection:
        remember_tombstones(folders, await read_world_id(connection), names)


@dataclass
class RepositoryCleaner:
    """The engine's chore, for redactions that could not write to the repository themselves."""

    database: Database
    repository: Path
    _cleaned_seq: int = 0

    async def clean(self) -> None:
        async with self.database.autocommit() as connection:
            latest = await latest_event(connection, ThoughtRedacted)
        if latest and latest.seq > self._cleaned_seq:
            async with repository_lock(self.database), self.database.autocommit() as connection:
                append = partial(append_once, self.database)
                await clean_repository(connection, append, self.repository)
            self._cleaned_seq = latest.seq
