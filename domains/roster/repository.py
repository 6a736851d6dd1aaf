"""Founds and guards the world's git repository: the only thing that the mind may ever change."""

import shutil
from contextlib import AbstractAsyncContextManager
from importlib.resources import files
from pathlib import Path
from typing import Final

from domains.roster.stock_renderer import marked_as_stock
from substrate.db.database import Database
from substrate.git.commands import git, git_line
from substrate.git.trees import FOLDERS, pinned, read_working_tree
from substrate.renderer.files import renderer_files, stock_files

LAUNCH_ROSTER: Final = Path(str(files("roster"))) / "agents"


def found_repository(repository: Path) -> str:
    """Commits the owner's agents, framings and renderer or, for any that is absent, ours."""
    repository.mkdir(exist_ok=True)
    # The shipped tools and skills stay in the package, so that each release can improve them.
    for name in ("agents", "framings", "observatory"):
        if not (repository / name).exists():
            draft = repository.with_name(f".{repository.name}-{name}")
            caches = shutil.ignore_patterns("__pycache__")
            shutil.copytree(LAUNCH_ROSTER.with_name(name), draft, dirs_exist_ok=True, ignore=caches)
            draft.rename(repository / name)
    git(repository, "init", "--quiet", "--initial-branch=main")
    # Only a founding that was killed can have left this behind.
    (repository / ".git" / "index.lock").unlink(missing_ok=True)
    present = [name for name in FOLDERS if (repository / name).exists()]
    git(repository, "add", "--all", "--", *present, ":!*__pycache__*")
    message = "Found the roster"
    if renderer_files(read_working_tree(repository)) == stock_files():
        message = marked_as_stock(message)
    git(repository, "commit", "--quiet", "--allow-empty", f"--message={message}")
    return pinned(repository, git_line(repository, "rev-parse", "HEAD"))


def repository_lock(database: Database) -> AbstractAsyncContextManager[bool]:
    """Held by whoever makes, attests, checks out or prunes a commit. Take it before the log's."""
    return database.advisory_lock("repository", wait=True)
