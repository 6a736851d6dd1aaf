"""The owner's way back from a renderer: to the one before it, or to the stock one."""

import asyncio
from pathlib import Path
from typing import Final

from contract.errors import Conflict
from contract.events import RosterAttested
from domains.changes.commit_subjects import carrying_out, thought_taken_out_by
from domains.roster.loading import read_attested_commit
from domains.roster.repository import repository_lock
from domains.roster.stock_renderer import commit_stock
from substrate.db.database import Database
from substrate.db.log import append_once
from substrate.git.commands import git_line
from substrate.git.trees import commit_edits, edits_between, read_tree
from substrate.renderer.files import renderer_files, stock_files

_SUBJECT: Final = "Roll back the renderer"


async def roll_back_renderer(database: Database, repository: Path, *, to_stock: bool) -> str:
    """Attests a new commit, which it returns. Done again, it goes one further back."""
    async with repository_lock(database):
        async with database.autocommit() as connection:
            parent = await read_attested_commit(connection)
        commit = await asyncio.to_thread(_rolled_back, repository, parent, to_stock)
        await append_once(database, RosterAttested(commit=commit))
    return commit


def _rolled_back(repository: Path, parent: str, to_stock: bool) -> str:
    current = renderer_files(read_tree(repository, parent))
    if to_stock:
        if current == stock_files():
            raise Conflict("The renderer is the stock one already.", "Nothing was changed.")
        return commit_stock(repository, parent, current)
    if len(versions := _versions(repository, parent)) < 2:
        raise Conflict(
            "There is no earlier renderer to go back to.",
            "Nothing was changed.",
            commands=[] if current == stock_files() else ["renderer rollback --stock"],
        )
    earlier = renderer_files(read_tree(repository, versions[-2]))
    return commit_edits(repository, parent, edits_between(current, earlier), _SUBJECT)


def _versions(repository: Path, head: str) -> list[str]:
    """A commit for each renderer, oldest first, without those rolled back or redacted."""
    changing = git_line(repository, "rev-list", head, "--", "observatory").split()
    listed = git_line(repository, "log", "--reverse", "--format=%H %s", head).splitlines()
    subjects = {line[:40]: line[41:] for line in listed}
    places = {subject: place for place, subject in enumerate(subjects.values())}
    versions: list[tuple[int, str]] = []
    for place, (commit, subject) in enumerate(subjects.items()):
        thought = thought_taken_out_by(subject)
        since = places.get(carrying_out(thought)) if thought else None
        if subject == _SUBJECT:
            del versions[-1:]
        elif since is not None and listed[since][:40] in changing:
            # Any renderer since that patch may hold its words.
            versions = [each for each in versions if each[0] < since]
            if not versions or _differ(repository, versions[-1][1], commit):
                versions.append((place, commit))
        elif commit in changing:
            versions.append((place, commit))
    return [commit for _, commit in versions]


def _differ(repository: Path, one: str, other: str) -> bool:
    return bool(git_line(repository, "diff-tree", "--name-only", one, other, "--", "observatory"))
