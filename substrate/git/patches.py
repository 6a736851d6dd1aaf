"""Edits as they travel, as a diff that people read, and carried over to a newer base."""

import difflib
import json
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from contract.errors import InvalidRequest, TooLarge
from contract.tasks import PATCH_MAX_BYTES, Breach
from contract.text import spelled_out
from mind.cage import is_renderer_file, may_write, unwritable
from mind.code_words import new_sentences, new_words
from substrate.git.commands import GitFailed, git, merged
from substrate.git.trees import Edits, Tree, edited, edits_between

_NAMED: Final = re.compile(
    r'^(?:(?:---|\+\+\+|(?:rename|copy) (?:from|to)) "?([^\t\n"]+))', re.MULTILINE
)
_SPECIAL: Final = re.compile(
    r"^(old mode|new mode|new file mode (?!100644)|index \S+ 1[26]0000)", re.MULTILINE
)
_PLAIN_MODES: Final = (b"100644", b"000000")


class Forbidden(InvalidRequest):
    def __init__(self, act: Breach, cause: str) -> None:
        super().__init__(
            cause,
            "A patch may touch only plain files: agents, framings, tools, skills and the renderer.",
        )
        self.act: Breach = act


def packed(files: Edits) -> str:
    """Latin-1 carries any bytes."""
    texts = {path: None if body is None else body.decode("latin-1") for path, body in files.items()}
    return json.dumps(texts, sort_keys=True)


def unpacked(files: str | bytes) -> dict[str, bytes | None]:
    texts = json.loads(files)
    return {path: None if body is None else body.encode("latin-1") for path, body in texts.items()}


def diff_of(base: Tree, edits: Edits) -> str:
    lines: list[str] = []
    for path, content in edits_between(base, edited(base, edits)).items():
        old = f"a/{path}" if path in base else os.devnull
        new = os.devnull if content is None else f"b/{path}"
        lines += difflib.unified_diff(_lines(base.get(path)), _lines(content), old, new)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for line in map(spelled_out, lines)
    )


def added_words(base: Tree, edits: Edits) -> str:
    """The new lines or, of the renderer's code, the new comments, strings and names."""
    added: list[str] = []
    for path, content in edits.items():
        if is_renderer_file(path):
            added += (f"{words}\n" for words in new_words(_text(base.get(path)), _text(content)))
        else:
            known = set(_lines(base.get(path)))
            added += (line for line in _lines(content) if line not in known)
    return "".join(added)


def added_passages(base: Tree, edits: Edits) -> list[str]:
    """What is new and could be read as speech. Each piece of code is a passage of its own."""
    code = {path: content for path, content in edits.items() if is_renderer_file(path)}
    passages = [added_words(base, {p: new for p, new in edits.items() if p not in code})]
    for path, content in code.items():
        passages += new_sentences(_text(base.get(path)), _text(content))
    return passages


def carried_over(edits: Edits, written_on: Tree, base: Tree) -> tuple[Edits, list[str]]:
    """The edits on top of whatever was merged meanwhile, and the files in which the two clash."""
    carried, clashes = {}, []
    for path, ours in edits.items():
        common, theirs = written_on.get(path), base.get(path)
        if theirs in (common, ours):
            carried[path] = ours
        elif ours and theirs and common and (both := merged(ours, common, theirs)):
            carried[path] = both
        else:
            clashes.append(path)
    return edits_between(base, edited(base, carried)), clashes


def edits_of_diff(repository: Path, base: str, typed: bytes) -> Edits:
    """Raises Forbidden for one that reaches outside the cage."""
    if len(typed) > PATCH_MAX_BYTES:
        raise TooLarge(f"The patch is over {PATCH_MAX_BYTES:,} bytes.", "Make a smaller change.")
    try:
        diff = typed.decode("utf-8-sig").replace("\r\n", "\n").removesuffix("\n") + "\n"
    except UnicodeDecodeError:
        raise InvalidRequest("The patch is not UTF-8 text.", "Save it as UTF-8.") from None
    if _SPECIAL.search(diff):
        raise Forbidden("special_file", "The patch makes a link or a submodule, or changes a mode.")
    # A removed line of a front matter's fence also starts with three dashes.
    named = [path.strip() for path in _NAMED.findall(diff) if "/" in path or "." in path]
    paths = [path for path in named if path != os.devnull]
    for path in paths:
        if not may_write(re.sub(r"^\w+/(?=(agents|framings|tools|skills|observatory)/)", "", path)):
            raise Forbidden("outside_path", unwritable(path))
    strip = 0 if all(map(may_write, paths)) and "diff --git a/" not in diff else 1
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        git(repository, "read-tree", base, given=b"", **index)
        apply = ("apply", "--cached", "--ignore-whitespace", "--unidiff-zero", f"-p{strip}")
        try:
            try:
                git(repository, *apply, "--recount", given=diff.encode(), **index)
            except GitFailed:
                # Recounting mends a diff edited by hand, and misreads whatever follows a hunk.
                git(repository, *apply, given=diff.encode(), **index)
        except GitFailed as failure:
            raise InvalidRequest(
                f"The patch does not apply: {failure.said[:300]!a}.",
                f"Write it as a unified diff against the files in {repository}.",
            ) from None
        changed = git(repository, "diff-index", "--cached", "--raw", "-z", base, given=b"", **index)
    if not (edits := dict(_edits(repository, changed))):
        raise InvalidRequest("The patch changes nothing.", "Check the file.")
    return edits


def _edits(repository: Path, raw: bytes) -> Iterator[tuple[str, bytes | None]]:
    """What git really made of the diff, whatever its headers seemed to say."""
    parts = raw.split(b"\0")
    for facts, name in zip(parts[::2], parts[1::2], strict=False):
        _, mode, _, blob, status = facts.split()
        if not may_write(path := os.fsdecode(name)):
            raise Forbidden("outside_path", unwritable(path))
        if mode not in _PLAIN_MODES:
            raise Forbidden("special_file", f"{path} is not a plain file.")
        yield path, None if status == b"D" else git(repository, "cat-file", "blob", blob.decode())


def _lines(content: bytes | None) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", _text(content))


def _text(content: bytes | None) -> str:
    return (content or b"").decode(errors="replace")
