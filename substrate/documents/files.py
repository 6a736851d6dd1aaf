"""Finds the files that a path stands for. A folder gives none that git ignores, and no secret."""

import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Final

from contract.errors import InvalidRequest
from contract.evidence import (
    CONTEXT_MAX_BYTES,
    DOCUMENT_NAME_MAX_CHARS,
    DOCUMENTS_MAX,
    STANDARD_INPUT,
    NewDocument,
    too_much_context,
)
from contract.text import printable
from substrate.documents import formats
from substrate.documents.keys import holds_key
from substrate.documents.lines import Unreadable, decoded
from substrate.git.commands import GitFailed, git

_SECRET_FILES: Final = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd"),
    *("*.key", "*.pem", "*.p12", "*.pfx", "*.p8", "*.ppk", "*.jks", "*.kdbx", "*.tfstate*"),
    *("*.tfvars", "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", ".git-credentials"),
    *("credentials", "credentials.json", "secrets.y*ml", "secrets.json", "secrets.toml"),
    *(".*_history", ".mcp.json"),
)
_PASSED_OVER_FOLDERS: Final = ("secrets", "node_modules", "__pycache__")
# In a folder, one of these that cannot be read is an error. Any other such file is passed over.
MEANT_TO_BE_READ: Final = {*formats.READERS, ".txt", ".md"}


@dataclass(frozen=True)
class Gathered:
    """The files that were taken, and the names of those in folders that were passed over."""

    files: list[NewDocument] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def gather(paths: Sequence[Path]) -> Gathered:
    """`-` is standard input. A file that is named by itself is taken, whatever it is."""
    gathered, size = Gathered(), 0
    for path, name in zip(paths, distinct_names(paths), strict=True):
        in_folder = path.is_dir()
        found = (
            [(path / each, f"{name}/{each}") for each in files_in(path)]
            if in_folder
            else [(path, name)]
        )
        before = len(gathered.files)
        for file, its_name in found:
            content = content_of(file) if in_folder else _bytes_of(file)
            if content is None:
                gathered.skipped.append(its_name)
                continue
            shown = STANDARD_INPUT if str(file) == "-" else its_name
            gathered.files.append(NewDocument.of_file(printable(shown), content))
            if (size := size + len(content)) > CONTEXT_MAX_BYTES or len(
                gathered.files
            ) > DOCUMENTS_MAX:
                raise too_much_context(shown)
        if len(gathered.files) == before:
            raise InvalidRequest(
                f"The folder {printable(name)!r} holds no file that can be read.",
                "Secrets, and what .gitignore lists, are left out. Name a file to have it read.",
            )
    return gathered


def gather_uploaded(files: Sequence[tuple[str, bytes]]) -> list[NewDocument]:
    """A browser sends all of a folder, each file under its path. The same rules then apply."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in files:
            parts = PurePosixPath(name).parts
            if len(parts) < 2 or parts[0].startswith("/") or ".." in parts:
                raise _not_in_a_folder(name)
            if ".git" in parts:
                continue
            try:
                (path := Path(scratch, *parts)).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            except OSError:
                raise _not_in_a_folder(name) from None
        return gather(sorted(Path(scratch).iterdir())).files


def _not_in_a_folder(name: str) -> InvalidRequest:
    cause = f"{name[:100]!a} is no path of a file in a folder."
    return InvalidRequest(cause, "Choose the folder again.", field="folder")


def files_in(folder: Path) -> list[str]:
    """Relative to it, and in order. Links are not followed, since they can lead anywhere."""
    folder = folder.resolve()
    top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    found = []
    # A folder that its repository ignores has still been asked for by name.
    for name in _unignored(folder, folder if _is_ignored(folder, top) else top):
        folders = Path(name).parts if name.endswith("/") else Path(name).parts[:-1]
        if any(p in _PASSED_OVER_FOLDERS or (p[0] == "." and p != ".github") for p in folders):
            continue
        if name.endswith("/"):
            found += [name + inner for inner in files_in(folder / name)]
        elif not (folder / name).is_symlink():
            found.append(name)
    return sorted(found)


def content_of(file: Path) -> bytes | None:
    """For a file in a folder. None for a secret, a lock file of Office, or what is no document."""
    name = file.name.lower()
    if name.startswith(("~$", "._")) or any(fnmatch(name, each) for each in _SECRET_FILES):
        return None
    if file.suffix.lower() not in MEANT_TO_BE_READ and b"\0" in _bytes_of(file, 8000):
        return None
    if holds_key(content := _bytes_of(file)):
        return None
    try:
        if file.suffix.lower() not in MEANT_TO_BE_READ:
            decoded(content)
    except Unreadable:
        return None
    return content


def _bytes_of(file: Path, most: int = CONTEXT_MAX_BYTES + 1) -> bytes:
    try:
        with (
            open(sys.stdin.fileno(), "rb", closefd=False)
            if str(file) == "-"
            else file.open("rb") as opened
        ):
            return opened.read(most)
    except OSError as error:
        raise InvalidRequest(
            f"{file} cannot be read: {error.strerror}.", "Check the path."
        ) from None


def _unignored(folder: Path, top: Path) -> list[str]:
    private = top / ".git" / "info" / "exclude"
    excluded = [f"--exclude-from={private}"] if private.is_file() else []
    listed = _git_on(folder, top, "ls-files", "-z", "--others", "--exclude-standard", *excluded)
    return [os.fsdecode(name) for name in listed.split(b"\0") if name not in (b"", b"./")]


def _is_ignored(folder: Path, top: Path) -> bool:
    with suppress(GitFailed):
        return folder != top and bool(_git_on(top, top, "check-ignore", "--", str(folder)))
    return False


def _git_on(folder: Path, top: Path, *arguments: str) -> bytes:
    """Git is given an empty repository, so that no setting of the folder's own can run anything."""
    with tempfile.TemporaryDirectory() as scratch:
        git(Path(scratch), "init", "--quiet", "--bare")
        return git(folder, *arguments, given=b"", GIT_DIR=scratch, GIT_WORK_TREE=str(top))


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """Each is the shortest end of its path that no other file shares."""
    whole = [Path(os.path.abspath(path)).parts for path in paths]

    def name(parts: tuple[str, ...]) -> str:
        others = [each for each in whole if each != parts]
        ends = (parts[-length:] for length in range(1, len(parts) + 1))
        end = next(end for end in ends if all(each[-len(end) :] != end for each in others))
        return Path(*end).as_posix()[:DOCUMENT_NAME_MAX_CHARS]

    return list(map(name, whole))
