"""A renderer's files: those under `observatory/`, by their path in the mind's repository."""

import hashlib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Final

from mind.cage import is_renderer_file
from substrate.git.trees import Tree, read_working_tree

ENTRY: Final = "observatory/renderer.js"


def renderer_files(tree: Tree) -> dict[str, bytes]:
    return {path: tree[path] for path in sorted(tree) if is_renderer_file(path)}


@cache
def stock_files() -> Mapping[str, bytes]:
    """The renderer that this release ships."""
    return renderer_files(read_working_tree(Path(str(files("roster")))))


def renderer_id(tree: Tree) -> str:
    """Changes only when the renderer's files do."""
    digest = hashlib.sha256()
    for path, content in renderer_files(tree).items():
        digest.update(path.encode() + b"\0" + hashlib.sha256(content).digest())
    return digest.hexdigest()[:16]


@cache
def stock_id() -> str:
    return renderer_id(stock_files())
