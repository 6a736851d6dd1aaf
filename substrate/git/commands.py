"""Runs git, untouched by the user's own settings."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from contract.errors import Unavailable

# The user's own git settings (hooks, signing, line endings) must not shape the world's history.
_ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Human42",
    "GIT_AUTHOR_EMAIL": "substrate@human42.invalid",
    "GIT_COMMITTER_NAME": "Human42",
    "GIT_COMMITTER_EMAIL": "substrate@human42.invalid",
}
_FULL_BELOW_BYTES = 1_000_000
# Git repeats a patch's paths too, so only a whole line of its own counts.
_WRITE_FAILED = re.compile(r"(?m)^fatal: (unknown )?write failure on standard output$")


class GitFailed(Unavailable):
    def __init__(self, repository: Path, said: str) -> None:
        super().__init__(
            f"git failed in {repository}: {said}",
            "Repair that repository, or restore it from a backup.",
        )
        self.said = said


def rule_out_full_disk(repository: Path, said: str) -> None:
    """After a failure. A full disk must be waited out, and not be blamed on a patch."""
    is_full = repository.is_dir() and shutil.disk_usage(repository).free < _FULL_BELOW_BYTES
    if is_full or _WRITE_FAILED.search(said):
        raise Unavailable(f"The disk that holds {repository} is full.", "Make room on it.")


def git_command(repository: Path, *arguments: str) -> list[str]:
    return ["git", "-C", str(repository), "-c", f"core.hooksPath={os.devnull}", *arguments]


def git_environment(**variables: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return inherited | _ISOLATED | variables


def git(repository: Path, *arguments: str, given: bytes = b"", **variables: str) -> bytes:
    try:
        return subprocess.run(
            git_command(repository, *arguments),
            env=git_environment(**variables),
            input=given,
            capture_output=True,
            check=True,
        ).stdout
    except FileNotFoundError:
        raise Unavailable("git is not installed.", "Install it and try again.") from None
    except subprocess.CalledProcessError as error:
        rule_out_full_disk(repository, said := error.stderr.decode(errors="replace").strip())
        raise GitFailed(repository, said) from None


def git_line(repository: Path, *arguments: str, given: bytes = b"", **variables: str) -> str:
    return git(repository, *arguments, given=given, **variables).decode().strip()


def merged(ours: bytes, common: bytes, theirs: bytes, *options: str) -> bytes | None:
    """Both sides' changes to a file, or None if they clash."""
    with tempfile.TemporaryDirectory() as scratch:
        for number, content in enumerate((ours, common, theirs)):
            Path(scratch, str(number)).write_bytes(content)
        try:
            return git(Path(scratch), "merge-file", "--stdout", *options, "0", "1", "2")
        except GitFailed:
            return None
