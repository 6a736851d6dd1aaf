"""Reads context files as text. Any format that needs a parser is read in a limited process."""

import asyncio
import json
import re
import subprocess
import sys
import time
import unicodedata
from collections.abc import Sequence
from contextlib import aclosing, suppress
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Final

from contract.errors import InvalidRequest, TooLarge
from contract.evidence import (
    CONTEXT_MAX_BYTES,
    CONTEXT_MAX_CHARS,
    DOCUMENTS_MAX,
    Document,
    NewDocument,
    Place,
    too_much_context,
)
from contract.text import cleaned, printable, spelled_out
from substrate.documents import formats
from substrate.documents.keys import without_keys
from substrate.documents.lines import COLOUR_CODE, Unreadable, decoded

FILE_SECONDS: Final = 30
ALL_FILES_SECONDS: Final = 120
MEMORY_BYTES: Final = 1_000_000_000
CAUSES: Final = {
    "encrypted": ("is encrypted", "Save a copy without its password."),
    "scanned": ("is a scan, and holds no text", "Run it through text recognition (OCR) first."),
    "damaged": ("is damaged, or is not what its name says", "Open it, and save it again."),
    "not_text": (
        "is not UTF-8 text, nor in another format that can be read",
        "Give a PDF, DOCX, XLSX or HTML file, or save it as text or CSV in UTF-8.",
    ),
    "unclosed": ("opens a quotation on line {line} that never ends", "Close its quotes."),
    "uncalculated": ("has formulas with no results", "Open it in a spreadsheet, and save it."),
    "too_long": (f"holds over {CONTEXT_MAX_CHARS:,} characters", "Give a part of it."),
    "too_heavy": ("takes too much time or memory to read", "Give a part of it, or its text."),
}
_REPLY_MAX_BYTES: Final = 20 * CONTEXT_MAX_CHARS
# Python takes these for the end of a line, and an editor does not.
_FALSE_BREAKS: Final = re.compile("[\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")
# These can make code look other than it runs, so a seat is shown that they are there.
_REORDERING: Final = re.compile("[\u202a-\u202e\u2066-\u2069]")
# The soft hyphen, and the ligatures from "ff" to "st".
_TYPESETTING: Final = {0xAD: ""} | {
    code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)
}


class UnreadableFile(InvalidRequest):
    def __init__(self, name: str, cause: str, line: int | None = None) -> None:
        said, remedy = CAUSES.get(cause, CAUSES["damaged"])
        said = said.format(line=line)
        super().__init__(f"The file {printable(name)!r} {said}.", remedy, field="files")


async def read_documents(given: Sequence[NewDocument]) -> list[NewDocument]:
    """Each file's bytes become its text. Raises for the first that cannot be read."""
    if len(given) > DOCUMENTS_MAX or sum(len(e.data or b"") for e in given) > CONTEXT_MAX_BYTES:
        raise too_much_context()
    read, characters = [], 0
    async with aclosing(Reader()) as reader:
        deadline = time.monotonic() + ALL_FILES_SECONDS
        for each in given:
            if time.monotonic() > deadline:
                cause = f"The files take over {ALL_FILES_SECONDS} seconds to read."
                raise TooLarge(cause, "Give fewer, or make them a library.", field="files")
            read.append(await reader.read(each))
            # Typed text is checked later, with the rest of what was typed.
            characters += len(read[-1].text or "") if each.data else 0
            if characters > CONTEXT_MAX_CHARS:
                raise too_much_context(each.name)
    return read


class Reader:
    """Keeps one process for many files, and starts another after a file has ended it."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None

    async def read(self, file: NewDocument) -> NewDocument:
        if file.data is None:
            return file
        suffix = PurePosixPath(file.name).suffix.lower()
        if file.data.startswith(b"%PDF-"):
            suffix = ".pdf"
        if suffix not in formats.READERS:
            return _plain(file.name, file.data)
        try:
            async with asyncio.timeout(FILE_SECONDS):
                reply = json.loads(await self._ask(suffix, file.data))
        except (TimeoutError, ConnectionError, ValueError):
            await self.aclose()
            raise UnreadableFile(file.name, "too_heavy") from None
        if "cause" in reply:
            raise UnreadableFile(file.name, reply["cause"], reply.get("line"))
        return NewDocument(name=file.name, **reply)

    async def aclose(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def _ask(self, suffix: str, content: bytes) -> bytes:
        self._process = process = self._process or await asyncio.create_subprocess_exec(
            *(
                sys.executable,
                "-P",
                "-m",
                formats.__name__,
                str(MEMORY_BYTES),
                str(CONTEXT_MAX_CHARS),
            ),
            env={"OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            limit=_REPLY_MAX_BYTES,
        )
        if not (process.stdin and process.stdout):
            raise ConnectionError
        process.stdin.write(f"{suffix} {len(content)}\n".encode() + content)
        await process.stdin.drain()
        return await process.stdout.readline()


def _plain(name: str, content: bytes) -> NewDocument:
    """Its lines keep the numbers that an editor gives them."""
    try:
        text = _FALSE_BREAKS.sub(" ", decoded(content))
    except Unreadable:
        raise UnreadableFile(name, "not_text") from None
    text = _REORDERING.sub(lambda mark: spelled_out(mark[0]), text)
    if len(text) > CONTEXT_MAX_CHARS:
        raise UnreadableFile(name, "too_long")
    lines = [printable(line) for line in text.splitlines()]
    blank = sum(1 for _ in takewhile(lambda line: not line.strip(), lines))
    places = [Place(line=0, label="line", number=blank + 1)] if blank else None
    return NewDocument(name=name, text=cleaned(text).unquoted, places=places)


def document_of(read: NewDocument) -> Document:
    if read.text is None:
        raise TypeError("a file's bytes must go through `read_documents` first")
    return Document(
        name=cleaned(read.name),
        text=cleaned(without_keys(_as_typed(read.text))),
        places=read.places
        and [p.model_copy(update={"label": printable(p.label)}) for p in read.places],
        unread_pages=read.unread_pages,
    )


def _as_typed(text: str) -> str:
    """So that a search or a quotation in plain letters finds it."""
    return unicodedata.normalize("NFC", COLOUR_CODE.sub("", text)).translate(_TYPESETTING)
