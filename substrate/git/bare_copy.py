"""A bare copy of one commit, in which patches become commits and commits are merged.

Nothing is ever checked out, so a patch can neither place a file nor have git run a program.
"""

import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Self

from contract.workloads import CHANGES_MAX_BYTES
from substrate.archives import files_in
from substrate.git.commands import GitFailed, git, git_command, git_environment, rule_out_full_disk
from substrate.git.packs import Pack

_CLASHED: Final = 1
# A small patch can unpack to gigabytes. These are kilobytes, seconds and blocks of 512 bytes.
_LIMITED: Final = '{ ulimit -v 1000000; ulimit -t 120; ulimit -f 500000; } 2>/dev/null; exec "$@"'
# So that the same patches make the same commits again.
_FIXED_TIME: Final = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "946684800 +0000")


class Clash(Exception):
    """Two commits change the same lines. The names of the files are untrusted."""

    def __init__(self, paths: list[str]) -> None:
        super().__init__()
        self.paths = paths


class TooManyChanges(Exception):
    pass


class _Failed(GitFailed):
    def __init__(self, folder: Path, said: str, status: int, printed: bytes) -> None:
        super().__init__(folder, said)
        self.status, self.printed = status, printed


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

    def patched(self, commit: str, patch: bytes, message: str) -> str:
        """The message tells apart two that make the same change, as a later merge must."""
        if not patch:
            return commit
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            index = f"{scratch}/index"
            self._git("read-tree", commit, index=index)
            self._git("apply", "--cached", "--whitespace=nowarn", given=patch, index=index)
            tree = self._git("write-tree", index=index).decode().strip()
        return self._commit(tree, message, commit)

    def merged(self, ours: str, theirs: str) -> str:
        """Raises Clash."""
        merge = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
        try:
            tree, *_ = _names(self._git(*merge))
        except _Failed as failed:
            if failed.status == _CLASHED and failed.printed:
                raise Clash(_names(failed.printed)[1:]) from None
            raise GitFailed(
                self.folder, f"merging needs git 2.38 or newer. {failed.said}"
            ) from None
        return self._commit(tree, "merge", ours, theirs)

    def patch(self, before: str, after: str, *, for_reading: bool = False) -> bytes:
        if before == after:
            return b""
        options = ["--find-renames"] if for_reading else ["--binary", "--full-index"]
        return self._git("diff-tree", "-r", "-p", *options, before, after)

    def touched(self, before: str, after: str) -> list[str]:
        if before == after:
            return []
        return _names(self._git("diff-tree", "-r", "--name-only", "-z", before, after))

    def files(self, commit: str) -> list[str]:
        return _names(git(self.folder, "ls-tree", "-r", "--name-only", "-z", commit))

    def _commit(self, tree: str, message: str, *parents: str) -> str:
        named = (word for parent in parents for word in ("-p", parent))
        return self._git("commit-tree", tree, *named, given=message.encode()).decode().strip()

    def _git(self, *arguments: str, given: bytes = b"", index: str = "") -> bytes:
        variables = _FIXED_TIME | ({"GIT_INDEX_FILE": index} if index else {})
        with tempfile.TemporaryFile(dir=self.folder) as printed:
            done = subprocess.run(
                ["sh", "-c", _LIMITED, "sh", *git_command(self.folder, *arguments)],
                env=git_environment(**variables),
                input=given,
                stdout=printed,
                stderr=subprocess.PIPE,
            )
            said = done.stderr.decode(errors="replace").strip()
            if printed.tell() > CHANGES_MAX_BYTES or "out of memory" in said.lower():
                raise TooManyChanges
            printed.seek(0)
            if done.returncode:
                rule_out_full_disk(self.folder, said)
                raise _Failed(self.folder, said, done.returncode, printed.read())
            return printed.read()


def _names(listed: bytes) -> list[str]:
    return [name.decode(errors="replace") for name in listed.split(b"\0") if name]
