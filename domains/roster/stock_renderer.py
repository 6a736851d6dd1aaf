"""Brings a release's stock renderer into the repository, and keeps what the mind has changed.

A commit whose renderer is exactly some release's says so in its message. The newest of those is
what the mind's changes are measured from.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from substrate.git.commands import git_line
from substrate.git.patches import carried_over
from substrate.git.trees import Tree, commit_edits, edited, edits_between, read_tree
from substrate.renderer.checks import renderer_problems
from substrate.renderer.files import renderer_files, stock_files, stock_id

_TRAILER: Final = "Stock-Renderer: "


@dataclass(frozen=True)
class StockUpdate:
    current: Tree
    # The new stock renderer with the mind's changes.
    merged: Tree
    # With any, none of it is taken: new files were never tried with the old ones beside them.
    obstacles: Sequence[str]


def marked_as_stock(subject: str) -> str:
    return f"{subject}\n\n{_TRAILER}{stock_id()}"


def stock_update(repository: Path, commit: str) -> StockUpdate | None:
    """None if the commit has already had this release's."""
    last = git_line(repository, "rev-list", "--max-count=1", f"--grep=^{_TRAILER}", commit)
    earlier = renderer_files(read_tree(repository, last)) if last else {}
    if earlier == stock_files():
        return None
    current = renderer_files(read_tree(repository, commit))
    edits, clashes = carried_over(edits_between(earlier, stock_files()), earlier, current)
    merged = edited(current, edits)
    obstacles = [f"The mind and the release have both changed {path}." for path in clashes]
    return StockUpdate(current, merged, obstacles or renderer_problems(merged))


def take_stock_update(repository: Path, parent: str) -> str | None:
    """Returns the commit to attest, if there is one."""
    if (update := stock_update(repository, parent)) is None or update.obstacles:
        return None
    commit = commit_stock(repository, parent, update.current)
    if own := edits_between(stock_files(), update.merged):
        return commit_edits(repository, commit, own, "Keep the mind's changes to the renderer")
    return commit


def commit_stock(repository: Path, parent: str, current: Tree) -> str:
    edits = edits_between(current, stock_files())
    return commit_edits(repository, parent, edits, marked_as_stock("Take the stock renderer"))
