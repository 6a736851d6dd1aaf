"""Rewrites the roster's history without a patch's words."""

import re
from pathlib import Path

from substrate.git.commands import git, git_line
from substrate.git.trees import Edits, prune, write_tree


def purge_history(repository: Path, first: str, undone: str, originals: Edits) -> dict[str, str]:
    """Each commit from `first` until `undone` gets the files as they were before `first`.

    Returns the new name of every commit that changed. The log still has the old names, so each is
    left as an alias.
    """
    first, undone = (_current_name(repository, each) for each in (first, undone))
    renamed: dict[str, str] = {}
    clean = {undone}
    listed = git_line(repository, "rev-list", "--all", "--reverse", "--topo-order", "--parents")
    for commit, *parents in map(str.split, listed.splitlines()):
        if clean.intersection(parents):
            clean.add(commit)
        if commit == first or renamed.keys() & parents:
            edits = {} if commit in clean else originals
            renamed[commit] = _rewritten(repository, commit, edits, renamed)
    refs = git_line(repository, "for-each-ref", "--format=%(refname) %(objectname)")
    targets = dict(map(str.split, refs.splitlines())) | {f"refs/replace/{c}": c for c in renamed}
    moves = (f"update {ref} {renamed[old]}\n" for ref, old in targets.items() if old in renamed)
    git(repository, "update-ref", "--stdin", given="".join(moves).encode())
    git(repository, "reflog", "expire", "--expire=now", "--all")
    prune(repository)
    return renamed


def _current_name(repository: Path, commit: str) -> str:
    alias = git_line(repository, "for-each-ref", "--format=%(objectname)", f"refs/replace/{commit}")
    return alias or commit


def _rewritten(repository: Path, commit: str, edits: Edits, renamed: dict[str, str]) -> str:
    head, _, message = git(repository, "cat-file", "commit", commit).partition(b"\n\n")
    tree = write_tree(repository, commit, edits)

    def moved(line: re.Match[bytes]) -> bytes:
        kind, name = line[1].decode(), line[2].decode()
        return f"{kind} {tree if kind == 'tree' else renamed.get(name, name)}".encode()

    written = re.sub(rb"(?m)^(tree|parent) (\w+)$", moved, head) + b"\n\n" + message
    return git_line(repository, "hash-object", "-w", "-t", "commit", "--stdin", given=written)
