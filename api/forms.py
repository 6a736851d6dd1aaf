"""Reads a posted form, and gives it back to its page if it is refused."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Annotated, Final
from urllib.parse import parse_qsl

from fastapi import Depends, Request
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException

from contract.chain import sha256_hex
from contract.decisions import NewDecision
from contract.errors import Human42Error, InvalidRequest
from contract.evidence import CONTEXT_MAX_CHARS, DOCUMENTS_MAX, TYPED_NOTES, NewDocument
from contract.text import printable
from substrate.documents.files import gather_uploaded

FILES_TYPE: Final = "multipart/form-data"
# A folder comes with all that is ignored in it.
_UPLOADS_MAX: Final = 10 * DOCUMENTS_MAX
# What the page put there itself, and no person typed.
_UNTYPED: Final = frozenset(
    {
        "csrf",
        "once",
        "price",
        "item",
        "commit",
        "repository",
        "sure",
        "sign_off",
        "words",
        "files",
        "folder",
        "number",
    }
)


async def read_form(request: Request) -> defaultdict[str, str]:
    """Of any files it gives only a digest, under `files`."""
    if not request.headers.get("content-type", "").startswith(FILES_TYPE):
        body = (await request.body()).decode(errors="replace")
        return defaultdict(str, parse_qsl(body, keep_blank_values=True))
    typed = ((n, v) for n, v in (await _parts(request)).multi_items() if isinstance(v, str))
    files = [
        f"{name} {sha256_hex(data)}" for name, data in await _files(request, "files", "folder")
    ]
    return defaultdict(str, typed, files="\n".join(files))


async def _parts(request: Request) -> FormData:
    try:
        return await request.form(max_files=_UPLOADS_MAX, max_part_size=4 * CONTEXT_MAX_CHARS)
    except (HTTPException, MultiPartException):
        remedy = f"Send it again from its page, with up to {_UPLOADS_MAX:,} files."
        raise InvalidRequest("That form could not be read.", remedy) from None


async def _files(request: Request, *fields: str) -> list[tuple[str, bytes]]:
    files = []
    if request.headers.get("content-type", "").startswith(FILES_TYPE):
        for name, each in (await _parts(request)).multi_items():
            if name in fields and not isinstance(each, str) and each.filename:
                await each.seek(0)
                files.append((printable(each.filename), await each.read()))
    return files


TheForm = Annotated[defaultdict[str, str], Depends(read_form)]


@dataclass
class Posted:
    """The form that this request brought."""

    action: str
    fields: Mapping[str, str]
    error: Human42Error | None = None
    # Whether a page has shown the form again, with the error.
    given_back: bool = False

    @property
    def typed(self) -> list[str]:
        return [printable(words) for name, words in self.fields.items() if self.was_typed(name)]

    def was_typed(self, name: str) -> bool:
        return name not in _UNTYPED and bool(self.fields[name].strip())


POSTED: Final[ContextVar[Posted | None]] = ContextVar("posted", default=None)


@dataclass
class FormState:
    """What one of a page's forms starts with: nothing, unless it has just been refused."""

    refused: Posted | None = None
    _shown: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, action: str, **telling_apart: str) -> "FormState":
        """`telling_apart` are hidden fields, for forms that share an action."""
        posted = POSTED.get()
        if not (posted and posted.error and posted.action == action):
            return cls()
        if any(posted.fields.get(name) != value for name, value in telling_apart.items()):
            return cls()
        posted.given_back = True
        return cls(posted)

    def value(self, name: str, otherwise: str = "") -> str:
        return printable(self.refused.fields.get(name, "")) if self.refused else otherwise

    def problem(self, name: str) -> str | None:
        self._shown.add(name)
        return self.refused.error.fields.get(name) if self.refused and self.refused.error else None

    @property
    def other_problems(self) -> list[str]:
        """Those that no field has shown."""
        if not (error := self.refused and self.refused.error):
            return []
        unshown = [words for name, words in error.fields.items() if name not in self._shown]
        return unshown if error.fields else [str(error)]


async def decision_of(request: Request) -> NewDecision:
    form = await read_form(request)
    notes = [NewDocument(name=TYPED_NOTES, text=form["notes"])] if form["notes"].strip() else []
    files = [NewDocument.of_file(*each) for each in await _files(request, "files")]
    if folder := await _files(request, "folder"):
        files += await asyncio.to_thread(gather_uploaded, folder)
    return NewDecision(
        question=form["question"],
        options=[line for line in form["options"].splitlines() if line.strip()],
        context=[*notes, *files],
    )
