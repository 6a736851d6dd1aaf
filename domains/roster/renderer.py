"""Publishes the attested commit's renderer to the log, from which every api process serves it."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.events import RendererPublished, RosterAttested, ThoughtRedacted
from contract.text import Untrusted
from domains.roster.loading import read_attested_commit
from domains.roster.repository import repository_lock
from domains.roster.stock_renderer import take_stock_update
from domains.world.tables import world
from substrate.db.database import Database
from substrate.db.log import append_once, appending, latest_event
from substrate.db.tables import events, texts
from substrate.db.texts import NewText, keep_texts, read_texts
from substrate.git.trees import read_tree
from substrate.renderer.checks import renderer_problems
from substrate.renderer.files import renderer_files, renderer_id, stock_files, stock_id


async def read_renderer_id(connection: AsyncConnection) -> str:
    """That of the renderer which visitors get. The stock one stands in for one that is redacted."""
    if (published := await _published(connection)) is None:
        return stock_id()
    ids = [text.id for text in published.files.values()]
    kept = await connection.scalar(select(func.count()).where(texts.c.id.in_(ids)))
    return published.renderer if kept == len(ids) else stock_id()


async def read_renderer(connection: AsyncConnection, renderer: str) -> Mapping[str, bytes] | None:
    """Its files, if it is the stock one or the one that visitors get now."""
    if renderer == stock_id():
        return stock_files()
    if (published := await _published(connection)) is None or published.renderer != renderer:
        return None
    found = await read_texts(connection, [text.id for text in published.files.values()])
    if len(found) < len(published.files):
        return None
    return {path: found[ref.id].text.unquoted.encode() for path, ref in published.files.items()}


async def _published(connection: AsyncConnection) -> RendererPublished | None:
    """None while the mind's renderer is the stock one."""
    latest = await latest_event(connection, RendererPublished)
    published = latest and RendererPublished.model_validate(latest.decoded())
    return published if published and published.files else None


async def publish_renderer(database: Database, repository: Path) -> str:
    """Records the attested commit's renderer if it is a new one. Returns that commit."""
    async with repository_lock(database):
        async with database.autocommit() as connection:
            commit, earlier = await read_attested_commit(connection), await _published(connection)
            is_lost = await _erased_with_another(connection)
        files = renderer_files(await asyncio.to_thread(read_tree, repository, commit))
        renderer = stock_id() if renderer_problems(files) else renderer_id(files)
        if renderer == (earlier.renderer if earlier else stock_id()) and not is_lost:
            return commit
        kept = {
            path: NewText(Untrusted(content.decode()), "agent", "public")
            for path, content in files.items()
            if renderer != stock_id()
        }
        async with appending(database) as log:
            await keep_texts(log.connection, list(kept.values()))
            refs = {path: text.ref for path, text in kept.items()}
            await log.append(RendererPublished(commit=commit, renderer=renderer, files=refs))
    return commit


async def _erased_with_another(connection: AsyncConnection) -> bool:
    """A redaction erases every later version of a file, even one that no longer had its words.

    That one may be published again only after the words have been taken out of the repository.
    """
    redacted = await latest_event(connection, ThoughtRedacted)
    if not redacted or await read_renderer_id(connection) != stock_id():
        return False
    since = events.c.seq > redacted.seq, events.c.type == RosterAttested.event_type
    taken_out = exists().where(*since, events.c.key.startswith("redaction/"))
    return bool(await _published(connection) and await connection.scalar(select(taken_out)))


async def update_renderer(database: Database, repository: Path) -> None:
    """Attests this release's stock renderer, with the mind's changes, if the two fit together."""
    async with repository_lock(database):
        async with database.autocommit() as connection:
            parent = await read_attested_commit(connection)
        if commit := await asyncio.to_thread(take_stock_update, repository, parent):
            await append_once(database, RosterAttested(commit=commit))


@dataclass
class RendererPublisher:
    """The engine's chore. It waits for no tick and no hold, so that a rollback is never late."""

    database: Database
    repository: Path
    _published_commit: str | None = None

    async def publish(self) -> None:
        async with self.database.autocommit() as connection:
            attested = await connection.scalar(select(world.c.attested_commit))
        if attested in (None, self._published_commit):
            return
        if self._published_commit is None:
            await update_renderer(self.database, self.repository)
        self._published_commit = await publish_renderer(self.database, self.repository)
