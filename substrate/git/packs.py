"""One commit of somebody's repository, without its history. The repository is only read."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Final

from contract.errors import InvalidRequest, NotFound, TooLarge, Unavailable
from contract.figures import size
from contract.text import printable
from contract.workloads import REPOSITORY_MAX_BYTES
from substrate.archives import archive_of
from substrate.git.commands import GitFailed, git, git_command
from substrate.temporary_folders import private_folder

_ADDRESS: Final = re.compile(r"[a-z][a-z+]*://|[\w.-]+@[\w.-]+:")
_CREDENTIALS: Final = re.compile(r"(?<=://)[^/\s]*@")
# These would point git at another repository than the one that is named.
_OF_A_REPOSITORY: Final = re.compile(r"GIT_(\w*DIR\w*|WORK_TREE|INDEX_FILE|NAMESPACE|PREFIX)")
_PROTOCOLS: Final = "file:git:http:https:ssh"
_GIT_SECONDS: Final = 600
_SHA1_CHARS: Final = 40


@dataclass(frozen=True)
class Pack:
    commit: str
    # A tar archive of a git `objects` folder.
    content: bytes = field(repr=False)


def is_address(location: str) -> bool:
    return bool(_ADDRESS.match(location))


def shown_as(location: str) -> str:
    whole = location if is_address(location) else str(Path(location).expanduser().absolute())
    return printable(_CREDENTIALS.sub("", whole))


def pack_of(location: str, revision: str, environment: Mapping[str, str] | None = None) -> Pack:
    """`location` is a path or an address. Unless given an environment, git has the user's own."""
    theirs = _TheirGit(environment)
    with private_folder() as scratch:
        if is_address(location):
            repository = scratch / "fetched"
            commit = theirs.fetch(location, revision, repository)
        else:
            commit = theirs.resolve(repository := theirs.top_folder(location), revision)
        theirs.pack(repository, commit, packed := scratch / "base.pack")
        if (count_bytes := packed.stat().st_size) > REPOSITORY_MAX_BYTES:
            raise TooLarge(
                f"The files of that commit take {size(count_bytes)}, even when compressed.",
                f"A workload takes up to {size(REPOSITORY_MAX_BYTES)}.",
            )
        git(scratch, "index-pack", packed.name)
        parts = (packed, packed.with_suffix(".idx"))
        files = {f"objects/pack/{each.name}": each.read_bytes() for each in parts}
    return Pack(commit, archive_of(files))


def has_uncommitted_changes(location: str) -> bool:
    if is_address(location):
        return False
    try:
        return bool(_TheirGit(None).run(Path(location).expanduser(), "status", "--porcelain"))
    except GitFailed:
        # A bare repository has no files to have changed.
        return False


class _TheirGit:
    """Git with its user's settings, which hold their credentials and the folders they trust."""

    def __init__(self, environment: Mapping[str, str] | None, protocols: str = _PROTOCOLS) -> None:
        given = os.environ if environment is None else environment
        self._environment = {n: v for n, v in given.items() if not _OF_A_REPOSITORY.fullmatch(n)}
        self._environment |= {
            "GIT_OPTIONAL_LOCKS": "0",
            "GIT_ALLOW_PROTOCOL": protocols,
        }

    def top_folder(self, location: str) -> Path:
        remedy = "Give the top folder of a git repository, or its address."
        if not (folder := Path(location).expanduser()).is_dir():
            raise NotFound(f"There is no folder {shown_as(location)}.", remedy)
        try:
            inside = self.run(folder, "rev-parse", "--show-prefix")
        except GitFailed as failure:
            raise InvalidRequest(
                f"Git cannot read {shown_as(location)}: {failure.said}", remedy
            ) from None
        # It may lie in a far larger one, such as a home folder's, which must not be sent instead.
        if inside:
            top = self.run(folder, "rev-parse", "--show-toplevel")
            raise InvalidRequest(
                f"{shown_as(location)} is only a part of the repository {top}.", remedy
            )
        return folder

    def resolve(self, repository: Path, revision: str) -> str:
        try:
            commit = self.run(
                repository, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
            )
        except GitFailed:
            raise NotFound(
                f"The repository has no commit {revision[:100]!a}.",
                "Name a branch, a tag or a commit. A new repository needs a first commit.",
            ) from None
        if len(commit) != _SHA1_CHARS:
            raise InvalidRequest("The repository is in git's SHA-256 format.", "Use a SHA-1 one.")
        return commit

    def pack(self, repository: Path, commit: str, into: Path) -> None:
        # A partial clone would otherwise fetch what it lacks, and so be written to.
        offline = _TheirGit(self._environment, protocols="none")
        wanted = f"--shallow {commit}\n{commit}\n".encode()
        with into.open("wb") as file:
            try:
                offline.run(
                    repository, "pack-objects", "-q", "--revs", "--stdout", given=wanted, to=file
                )
            except GitFailed as failure:
                raise InvalidRequest(
                    f"Git cannot read every file of that commit: {failure.said}",
                    "If the repository is a partial clone, give the address that it came from.",
                ) from None

    def fetch(self, address: str, revision: str, into: Path) -> str:
        git(into.parent, "init", "--quiet", "--bare", "--template=", into.name)
        fetch = ("fetch", "--quiet", "--no-recurse-submodules")
        try:
            if re.fullmatch(r"\w[\w./-]*", revision) and not re.fullmatch(
                "[0-9a-f]{4,39}", revision
            ):
                self.run(into, *fetch, "--depth=1", "--no-tags", "--", address, revision)
                return self.resolve(into, "FETCH_HEAD")
            # A short id, or a name such as HEAD~2, can be found only in the whole history.
            self.run(into, *fetch, "--", address, "HEAD:refs/default", "+refs/heads/*:refs/heads/*")
        except GitFailed as failure:
            raise Unavailable(
                f"Git could not fetch {revision[:100]!a} from {shown_as(address)}: {failure.said}",
                "Check the address and the revision, and that git can reach it from here.",
            ) from None
        git(into, "symbolic-ref", "HEAD", "refs/default")
        return self.resolve(into, revision)

    def run(
        self, repository: Path, *arguments: str, given: bytes = b"", to: IO[bytes] | None = None
    ) -> str:
        try:
            done = subprocess.run(
                git_command(repository, *arguments),
                env=self._environment,
                input=given,
                stdout=to or subprocess.PIPE,
                stderr=subprocess.PIPE,
                timeout=_GIT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise GitFailed(repository, f"it took more than {_GIT_SECONDS} seconds.") from None
        if done.returncode:
            said = _CREDENTIALS.sub("", done.stderr.decode(errors="replace"))
            raise GitFailed(repository, printable(" ".join(said.split()))[:300])
        return (done.stdout or b"").decode(errors="replace").strip()
