"""A bare copy of one commit, in which patches become commits and commits are merged.

Nothing is ever checked out, so a patch can neither place a file nor have git run a program.
"""

import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Self

from substrate.archives import files_in
from substrate.git.commands import GitFailed, git, git_command, git_environment, git_line
from substrate.git.packs import Pack

_CLASHED: Final = 1
# So that the same patches make the same commits again.
_FIXED_TIME: Final = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "946684800 +0000")


class Clash(Exception):
    """Two commits change the same lines. The names of the files are untrusted."""

    def __init__(self, paths: list[str]) -> None:
        super().__init__()
        self.paths = paths


@dataclass(frozen=True)
class BareCopy:
    folder: Path

    @classmethod
    def of(cls, pack: Pack, folder: Path) -> Self:
        """The folder appears whole or not at all."""
        folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.TemporaryDirectory(prefix=f"{folder.name}.", dir=folder.parent) as scratch:
            git(Path(scratch), "init", "--quiet", "--bare", "--template=", "made")
            for name, content in files_in(pack.content).items():
                Path(scratch, "made", name).write_bytes(content)
            Path(scratch, "made", "shallow").write_text(f"{pack.commit}\n")
            # Another process may have been quicker.
            with suppress(OSError):
                Path(scratch, "made").rename(folder)
        return cls(folder)

    def patched(self, commit: str, patch: bytes) -> str:
        if not patch:
            return commit
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            git(self.folder, "read-tree", commit, given=b"", **index)
            git(self.folder, "apply", "--cached", "--whitespace=nowarn", given=patch, **index)
            return self._commit(git_line(self.folder, "write-tree", given=b"", **index), commit)

    def merged(self, ours: str, theirs: str) -> str:
        """Raises Clash."""
        merge = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
        done = subprocess.run(
            git_command(self.folder, *merge), env=git_environment(), capture_output=True
        )
        tree, *paths = _names(done.stdout) or [""]
        if done.returncode == _CLASHED and paths:
            raise Clash(paths)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()[:200]
            raise GitFailed(self.folder, f"merging needs git 2.38 or newer, and git said: {said}")
        return self._commit(tree, ours, theirs)

    def patch(self, before: str, after: str, *, for_reading: bool = False) -> bytes:
        if before == after:
            return b""
        options = ["--find-renames"] if for_reading else ["--binary", "--full-index"]
        return git(self.folder, "diff-tree", "-r", "-p", *options, before, after)

    def touched(self, before: str, after: str) -> list[str]:
        if before == after:
            return []
        return _names(git(self.folder, "diff-tree", "-r", "--name-only", "-z", before, after))

    def files(self, commit: str) -> list[str]:
        return _names(git(self.folder, "ls-tree", "-r", "--name-only", "-z", commit))

    def _commit(self, tree: str, *parents: str) -> str:
        named = (word for parent in parents for word in ("-p", parent))
        return git_line(self.folder, "commit-tree", tree, *named, given=b"stage", **_FIXED_TIME)


def _names(listed: bytes) -> list[str]:
    return [name.decode(errors="replace") for name in listed.split(b"\0") if name]
