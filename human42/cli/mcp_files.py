"""Lets an editor's model name files, within the folders that `human42 mcp` was given."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from api.mcp.tools import Ask
from contract.errors import Forbidden, NotFound
from contract.evidence import CONTEXT_MAX_BYTES, DOCUMENTS_MAX, NewDocument, too_much_context
from contract.text import printable
from substrate.documents.files import Gathered, content_of, files_in


class AskWithFiles(Ask):
    files: tuple[str, ...] = Field(
        (),
        max_length=DOCUMENTS_MAX,
        description="Paths of files or folders in the project, to be read as context. Name them "
        "here and do not copy them. Text, PDF, DOCX, XLSX and HTML can be read.",
    )

    def with_read(self, files: Sequence[NewDocument]) -> Ask:
        kept = {name: value for name, value in self if name in Ask.model_fields}
        return Ask(**kept | {"context": (*self.documents, *files)})


def read_shared(shared: Sequence[Path], typed: Sequence[str]) -> Gathered:
    """A model may have been misled, so it gets only what `--context FOLDER` would take."""
    listed: dict[Path, list[str]] = {}
    contents: dict[Path, bytes | None] = {}
    gathered, size = Gathered(), 0
    for each in typed:
        folder, path = _located(shared, each)
        if folder not in listed:
            listed[folder] = files_in(folder)
        start = "".join(f"{part}/" for part in path.relative_to(folder).parts)
        names = [name for name in listed[folder] if f"{name}/".startswith(start)]
        for name in (name for name in names if folder / name not in contents):
            contents[folder / name] = content = content_of(folder / name)
            if content is None:
                gathered.skipped.append(name)
                continue
            gathered.files.append(NewDocument.of_file(printable(name), content))
            size += len(content)
            if size > CONTEXT_MAX_BYTES or len(gathered.files) > DOCUMENTS_MAX:
                raise too_much_context(name)
        if all(contents[folder / name] is None for name in names):
            raise NotFound(
                f"Nothing at {each[:200]!a} can be read.",
                "Check the path. Secrets, and what .gitignore lists, are never read.",
            )
    return gathered


def _located(shared: Sequence[Path], typed: str) -> tuple[Path, Path]:
    """Its shared folder, and where it really is. A relative path starts from the first."""
    path = (shared[0] / printable(typed)).resolve()
    for folder in shared:
        if path.is_relative_to(folder):
            return folder, path
    raise Forbidden(
        f"{typed[:200]!a} is outside the folders that the user has shared.",
        f"Those are: {', '.join(map(str, shared))}.",
    )
