"""Where a merged patch has put a thought's words in the roster, and how they leave it."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.abilities import key_of
from contract.tasks import CHANGE, UNMERGED_STAGES
from contract.text import Untrusted
from domains.changes.commit_subjects import taking_out
from domains.changes.queries import read_tasks
from domains.roster.checks import agents_in
from domains.roster.loading import read_attested_commit
from domains.world.queries import read_roster_commit
from mind.cage import is_renderer_file
from substrate.db.log import Append, happened, stored_event
from substrate.db.tables import events
from substrate.db.texts import read_texts
from substrate.git.history import purge_history
from substrate.git.patches import carried_over
from substrate.git.trees import Edits, Tree, check_out, commit_edits, edits_between, read_tree


@dataclass(frozen=True)
class MergedWords:
    """The files to which one merged patch gave new words."""

    thought: str
    commit: str
    merged_seq: int
    merged_at: datetime
    # Each file as it was before the patch, or None for one that the patch added.
    originals: Edits
    # When its revert was merged, if it was.
    reverted_seq: int | None

    @property
    def agents(self) -> list[str]:
        paths = (PurePosixPath(path) for path in self.originals if path.startswith("agents/"))
        return sorted({path.stem for path in paths})

    @property
    def newcomers(self) -> list[str]:
        added = (path for path, before in self.originals.items() if before is None)
        return [PurePosixPath(p).stem for p in added if p.startswith("agents/") and ".md" in p]


async def merged_words(
    connection: AsyncConnection, repository: Path, thought: str
) -> MergedWords | None:
    merges = {
        task.number: (task, each)
        for task in await read_tasks(connection, [thought])
        for each in task.history
        if isinstance(each.event, e.TaskMerged)
    }
    if CHANGE not in merges:
        return None
    (task, merge), *reverts = merges.values()
    patch = task.latest(e.TaskChecked)
    before, after = [
        await asyncio.to_thread(read_tree, repository, each) for each in (patch.base, patch.commit)
    ]
    if not (originals := _files_with_new_words(before, after)):
        return None
    reverted_seq = next((revert.seq for _, revert in reverts), None)
    return MergedWords(thought, patch.commit, merge.seq, merge.at, originals, reverted_seq)


def _files_with_new_words(before: Tree, after: Tree) -> Edits:
    """A patch that only moved an agent's values, or removed a file, brought none."""

    def words(tree: Tree, path: str) -> object:
        if not (path.startswith("agents/") and path.endswith(".md") and path in tree):
            return tree.get(path)
        read = agents_in({path: tree[path]}).values()
        return [(agent.description, agent.persona, agent.author) for agent in read]

    changed = (path for path in edits_between(before, after) if path in after)
    return {path: before.get(path) for path in changed if words(before, path) != words(after, path)}


async def copies_in_log(
    connection: AsyncConnection, merged: MergedWords
) -> tuple[list[str], list[str]]:
    """The texts and the hooks that were loaded from those files and had not been there before."""
    kinds = [each.event_type for each in (e.AgentAdmitted, e.AgentRevised)]
    defined = events.c.type.in_(kinds) & events.c.agent.in_(merged.agents)
    whole = [each.event_type for each in (e.RosterLoaded, e.RendererPublished)]
    loads = select(events).where(defined | events.c.type.in_(whole))
    framings = {PurePosixPath(p).stem for p in merged.originals if p.startswith("framings/")}
    framings |= {key for path in merged.originals if (key := key_of(path))}
    ids: dict[bool, list[str]] = {False: [], True: []}
    hooks: dict[bool, set[str | None]] = {False: {None}, True: set()}
    for row in await connection.execute(loads):
        event, since = stored_event(row).decoded(), row.seq > merged.merged_seq
        # A rollback of the renderer can undo a revert.
        is_reverted = merged.reverted_seq and row.seq > merged.reverted_seq
        if is_reverted and not isinstance(event, e.RendererPublished):
            continue
        if isinstance(event, e.RosterLoaded):
            ids[since] += [ref.id for name, ref in event.framings.items() if name in framings]
        elif isinstance(event, e.RendererPublished):
            ids[since] += [ref.id for path, ref in event.files.items() if path in merged.originals]
        elif isinstance(event, e.AgentDefined):
            ids[since] += [ref.id for ref in e.text_refs(event)]
            hooks[since].add(event.hook)
    earlier, later = [await read_texts(connection, ids[since]) for since in (False, True)]
    known = {stored.text for stored in earlier.values()}
    # The stock renderer's files are not in the log.
    known |= {
        Untrusted(content.decode(errors="replace"))
        for path, content in merged.originals.items()
        if content and is_renderer_file(path)
    }
    new_texts = [name for name, stored in later.items() if stored.text not in known]
    return new_texts, [digest for digest in hooks[True] - hooks[False] if digest]


async def erase_copies(
    connection: AsyncConnection, merged: MergedWords, texts: list[str], hooks: list[str]
) -> None:
    erasing = func.erase_from_roster(
        merged.thought, texts, hooks, merged.agents, merged.merged_at, list(UNMERGED_STAGES)
    )
    await connection.execute(select(erasing))


async def take_out_of_roster(
    connection: AsyncConnection, append: Append, repository: Path, merged: MergedWords
) -> None:
    """Puts the files back as they were, in a commit that is loaded before the next tick."""
    if await happened(connection, key := _undoing_key(merged)):
        return
    base, loaded = await read_attested_commit(connection), await read_roster_commit(connection)

    def commit() -> str:
        patched, now = (read_tree(repository, each) for each in (merged.commit, base))
        edits, clashes = carried_over(merged.originals, patched, now)
        undoing = {**edits, **{path: merged.originals[path] for path in clashes}}
        undoing |= _hooks_of_newcomers(merged, now)
        if merged.reverted_seq:
            undoing = {path: old for path, old in undoing.items() if is_renderer_file(path)}
        undone = commit_edits(repository, base, undoing, taking_out(merged.thought))
        check_out(repository, loaded, undone)
        return undone

    await append(e.RosterAttested(commit=await asyncio.to_thread(commit)), key=key)


async def purge_from_history(
    connection: AsyncConnection, append: Append, repository: Path, merged: MergedWords
) -> None:
    undoing = select(events).where(events.c.key == _undoing_key(merged))
    undone = stored_event((await connection.execute(undoing)).one()).payload["commit"]
    attested = await read_attested_commit(connection)
    renamed = await asyncio.to_thread(
        purge_history, repository, merged.commit, undone, merged.originals
    )
    await append(e.RosterAttested(commit=renamed.get(attested, attested)))


def _hooks_of_newcomers(merged: MergedWords, tree: Tree) -> Mapping[str, None]:
    hooks = (path for path in tree if path.startswith("agents/") and path.endswith(".py"))
    return {path: None for path in hooks if PurePosixPath(path).stem in merged.newcomers}


def _undoing_key(merged: MergedWords) -> str:
    return f"redaction/{merged.thought}/roster"
