"""Finds the substrate's own repository, and checks one commit of it out."""

import json
import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Final
from urllib.parse import unquote, urlsplit

from contract.errors import InvalidRequest, NotFound, Unavailable
from contract.text import Untrusted, printable
from substrate.git.commands import GitFailed, git, git_line

_OWN_FOLDER: Final = Path(__file__).parents[2]
_CLONE_SECONDS: Final = 900
# A replacement would put other files under the attested commit's id.
_EXACT: Final = "--no-replace-objects"


@dataclass(frozen=True)
class Commit:
    id: str
    subject: Untrusted


def installed_from() -> str:
    """The checkout or git URL of the running program."""
    if (_OWN_FOLDER / ".git").exists():
        return str(_OWN_FOLDER)
    origin = json.loads(distribution("human42").read_text("direct_url.json") or "{}")
    if origin.get("vcs_info", {}).get("vcs") == "git":
        return str(origin["url"])
    if "dir_info" in origin:
        return unquote(urlsplit(origin["url"]).path)
    raise InvalidRequest(
        "This Human42 was not installed from a git repository.", "Name one with --repo."
    )


def checked_out() -> str | None:
    """The commit that the running program's files are at, if they are a checkout's."""
    with suppress(GitFailed):
        if (_OWN_FOLDER / ".git").exists():
            return git_line(_OWN_FOLDER, "rev-parse", "HEAD")
    return None


def repository_of(typed: str) -> str:
    """As it can be recorded, and used again from any folder."""
    if typed and (folder := Path(typed).expanduser()).is_dir():
        return str(folder.resolve())
    scheme, _, rest = typed.removeprefix("git+").partition("://")
    if scheme.lower() in ("http", "https") and "@" in rest.partition("/")[0]:
        raise InvalidRequest(
            "The repository's address has a login in it, which would be recorded.",
            "Leave it out, and give it to git's credential helper.",
        )
    return typed.removeprefix("git+")


def fetch_commit(repository: str, revision: str, into: Path) -> Commit:
    """Copies the repository first, so that nothing can change between finding and using it."""
    _clone(repository, into / ".git")
    try:
        commit = git_line(
            into, _EXACT, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
        )
    except GitFailed:
        commit = ""
    if not commit.isalnum():
        raise NotFound(
            f"{repository} has no commit {revision!a}.",
            "Give a commit's id, a branch or a tag, and name another repository with --repo.",
        )
    subject = git(into, _EXACT, "log", "-1", "--format=%s", commit, "--")
    return Commit(commit, Untrusted(subject.decode(errors="replace").strip()))


def check_out(clone: Path, commit: str) -> None:
    git(clone, "config", "core.bare", "false")
    git(clone, _EXACT, "checkout", "--quiet", "--force", "--detach", commit)


def _clone(repository: str, target: Path) -> None:
    # With the user's own git settings, for their logins. --no-local makes git hash every object.
    command = ["git", "clone", "--quiet", "--mirror", "--no-local", "--template=", "--"]
    environment = {n: v for n, v in os.environ.items() if n not in ("GIT_DIR", "GIT_WORK_TREE")}
    try:
        subprocess.run(
            [*command, repository, target],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_CLONE_SECONDS,
            check=True,
        )
    except subprocess.TimeoutExpired:
        raise Unavailable(f"{repository} took too long to clone.", "Try again.") from None
    except subprocess.CalledProcessError as error:
        said = printable(" ".join(error.stderr.decode(errors="replace").split()))[:400]
        raise Unavailable(
            f"The repository {repository!a} could not be cloned: {said}",
            "Check that this user can read it, or name another with --repo.",
        ) from None
