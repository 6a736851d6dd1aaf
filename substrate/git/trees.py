"""The world's own git repository: the only thing that the mind may ever change."""

import io
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Final

from substrate.git.commands import git, git_line, merged

FOLDERS: Final = ("agents", "framings", "tools", "skills", "observatory")

# A commit's regular files, by path.
Tree = Mapping[str, bytes]
# New contents by path, and None for a file to delete.
Edits = Mapping[str, bytes | None]


def read_tree(repository: Path, commit: str) -> dict[str, bytes]:
    listed = git(repository, "ls-tree", "-r", "-z", commit, "--", *FOLDERS).split(b"\0")
    entries = [line.partition(b"\t") for line in listed if line.startswith(b"100")]
    wanted = b"".join(facts.split()[2] + b"\n" for facts, _, _ in entries)
    contents = io.BytesIO(git(repository, "cat-file", "--batch", given=wanted))
    return {
        os.fsdecode(path): contents.read(int(contents.readline().split()[2]) + 1)[:-1]
        for _, _, path in entries
    }


def read_working_tree(repository: Path) -> dict[str, bytes]:
    paths = (
        path.relative_to(repository) for name in FOLDERS for path in (repository / name).rglob("*")
    )
    return {
        path.as_posix(): (repository / path).read_bytes()
        for path in paths
        if (repository / path).is_file() and not any(p.startswith((".", "__")) for p in path.parts)
    }


def edits_between(before: Tree, after: Tree) -> dict[str, bytes | None]:
    paths = sorted({*before, *after})
    return {path: after.get(path) for path in paths if before.get(path) != after.get(path)}


def edited(tree: Tree, edits: Edits) -> dict[str, bytes]:
    return {path: content for path, content in {**tree, **edits}.items() if content is not None}


def laid_over(own: Edits, written_on: Tree, base: Tree) -> dict[str, bytes | None]:
    """The owner's edits, with what was merged meanwhile. Where they clash, the owner's win."""
    laid = dict(own)
    for path, ours in own.items():
        common, theirs = written_on.get(path), base.get(path)
        if ours and common and theirs and theirs not in (common, ours):
            laid[path] = merged(ours, common, theirs, "--ours") or ours
    return edits_between(base, edited(base, laid))


def commit_edits(repository: Path, parent: str, edits: Edits, message: str) -> str:
    """Touches neither the branch nor the working tree."""
    tree = write_tree(repository, parent, edits)
    commit = git_line(repository, "commit-tree", tree, "-p", parent, given=message.encode())
    return pinned(repository, commit)


def write_tree(repository: Path, parent: str, edits: Edits) -> str:
    lines = []
    for path, content in edits.items():
        if content is None:
            lines.append(f"0 {'0' * 40}\t{path}\0")
        else:
            blob = git_line(repository, "hash-object", "-w", "--stdin", given=content)
            lines.append(f"100644 {blob}\t{path}\0")
    with tempfile.TemporaryDirectory() as scratch:
        index = f"{scratch}/index"
        git(repository, "read-tree", parent, GIT_INDEX_FILE=index)
        listing = os.fsencode("".join(lines))
        git(repository, "update-index", "-z", "--index-info", given=listing, GIT_INDEX_FILE=index)
        return git_line(repository, "write-tree", GIT_INDEX_FILE=index)


def check_out(repository: Path, earlier: str, commit: str) -> None:
    """Moves main there. A commit or an edit that the owner made meanwhile is not lost."""
    pinned(repository, git_line(repository, "rev-parse", "HEAD"))
    before, after = read_tree(repository, earlier), read_tree(repository, commit)
    for name, content in edits_between(before, after).items():
        path = repository / name
        if (own := path.read_bytes() if path.exists() else None) != before.get(name):
            content = laid_over({name: own}, before, after).get(name, content)
        if content == own:
            continue
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    (repository / ".git" / "index.lock").unlink(missing_ok=True)
    git(repository, "reset", "--quiet", "--mixed", commit)


def differs_from(repository: Path, commit: str) -> bool:
    return read_working_tree(repository) != read_tree(repository, commit)


def pinned_commits(repository: Path) -> dict[str, str]:
    """Each with the first line of its message."""
    listed = git(repository, "for-each-ref", "--format=%(objectname) %(subject)", "refs/kept")
    return {line[:40].decode(): line[41:].decode(errors="replace") for line in listed.splitlines()}


def unpin(repository: Path, commit: str) -> None:
    git(repository, "update-ref", "-d", f"refs/kept/{commit}")


def prune(repository: Path) -> None:
    """Deletes what nothing refers to, so no commit may be in the making."""
    git(repository, "gc", "--quiet", "--prune=now")


def pinned(repository: Path, commit: str) -> str:
    git(repository, "update-ref", f"refs/kept/{commit}", commit)
    return commit
