"""The owner's libraries: folders that are indexed once, and then kept level with their files."""

import asyncio
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import aclosing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Final

from sqlalchemy import Text, all_, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY, distinct_on, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import sha256_hex
from contract.errors import Conflict, InvalidRequest, NotFound, nearest
from contract.evidence import CONTEXT_MAX_CHARS, Document, Library, LibraryMatch, NewDocument
from contract.text import Untrusted, cleaned, printable, typed_id
from domains.evidence.index import Index, embed_passages, vectors_of
from domains.evidence.tables import LibraryRow, libraries, library_files
from substrate.db.database import Database
from substrate.db.log import now
from substrate.db.upserts import upsert
from substrate.documents.files import MEANT_TO_BE_READ, content_of, files_in
from substrate.documents.reading import Reader, UnreadableFile, document_of
from substrate.encoder.embedder import Embedder
from substrate.git.commands import GitFailed, git

# About 25 million characters.
_VECTORS_MAX_BYTES: Final = 100_000_000
_COMMITS_MAX: Final = 2000
_COMMIT_PREFIX: Final = "commit "
_NAME: Final = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
# A decision takes the files of the best passages.
_FILES_DRAWN: Final = 12


async def add_library(database: Database, folder: Path, name: str | None) -> str:
    """Returns its name. Adding the same folder again changes nothing."""
    folder = folder.expanduser().resolve()
    if not folder.is_dir():
        raise InvalidRequest(f"{folder} is not a folder.", "Name one of notes, or a repository.")
    name = (name or "-".join(re.findall("[a-z0-9]+", folder.name.lower()))[:40]).strip().lower()
    if not _NAME.fullmatch(name):
        raise InvalidRequest(
            "A library needs a short name.", "Give --name up to 40 letters and digits."
        )
    async with database.transaction() as connection:
        await connection.execute(
            insert(libraries).values(name=name, path=str(folder)).on_conflict_do_nothing()
        )
        if (known := (await _find(connection, name)).path) != str(folder):
            raise Conflict(f"The library '{name}' is {known}.", "Give this one another --name.")
    return name


async def remove_library(database: Database, name: str) -> None:
    async with database.transaction() as connection:
        name = (await _find(connection, name)).name
        await connection.execute(library_files.delete().filter_by(library=name))
        await connection.execute(libraries.delete().filter_by(name=name))


async def known_libraries(connection: AsyncConnection, names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([(await _find(connection, name)).name for name in names]))


async def list_libraries(connection: AsyncConnection) -> list[Library]:
    length = func.length(library_files.c.document["text"].astext)
    sizes = select(libraries, func.count(length), func.coalesce(func.sum(length), 0))
    sizes = sizes.outerjoin(library_files, library_files.c.library == libraries.c.name)
    rows = await connection.execute(sizes.group_by(*libraries.c).order_by(libraries.c.name))
    return [
        Library(
            name=name, path=path, synced_at=at, skipped=skipped or (), files=n, characters=chars
        )
        for name, path, at, skipped, n, chars in rows
    ]


async def sync_library(database: Database, embedder: Embedder, name: str) -> None:
    """Reads only what has changed. A folder that cannot be seen from here is left as it was."""
    async with database.autocommit() as connection:
        library = await _find(connection, name)
        its = library_files.c.library == library.name
        columns = library_files.c
        stored = select(columns.name, columns.stamp, columns.vectors.is_not(None)).where(its)
        known = {
            file: stamp for file, stamp, embedded in await connection.execute(stored) if embedded
        }
    if not os.access(folder := Path(library.path), os.R_OK | os.X_OK):
        return
    present, skipped = list[str](), list[str]()
    async with aclosing(Reader()) as reader:
        for file, stamp, load in await asyncio.to_thread(_entries, folder):
            try:
                if known.get(file) != stamp:
                    _refuse_if_still_too_heavy(library, file)
                    if (content := await asyncio.to_thread(load)) is None:
                        if Path(file).suffix.lower() in MEANT_TO_BE_READ:
                            skipped.append(f"The file {file!r} looks like a secret or a lock.")
                        continue
                    read = await reader.read(NewDocument.of_file(f"{library.name}/{file}", content))
                    await _keep(database, embedder, library.name, file, stamp, document_of(read))
                present.append(file)
            except InvalidRequest as error:
                skipped.append(printable(error.cause))
    async with database.transaction() as connection:
        gone = columns.name != all_(literal(present, ARRAY(Text)))
        await connection.execute(library_files.delete().where(its, gone))
        done = libraries.update().filter_by(name=library.name)
        await connection.execute(done.values(synced_at=now(), skipped=skipped))


async def search_libraries(
    database: Database, embedder: Embedder, names: Sequence[str], query: str, limit: int
) -> list[LibraryMatch]:
    index = await _index(database, names)
    matches = []
    for passage in (await index.search([query], embedder, matching=True))[:limit]:
        document = index.documents[passage.document]
        library, _, name = document.name.unquoted.partition("/")
        place, text = document.place_of(passage.start), cleaned(index.text_of(passage))
        matches.append(LibraryMatch(library=library, name=Untrusted(name), place=place, text=text))
    return matches


async def draw_from_libraries(
    database: Database,
    embedder: Embedder,
    names: Sequence[str],
    queries: Sequence[str],
    beside: Sequence[Document],
) -> list[Document]:
    """The files that bear most on a decision, which then keeps its own copy of them."""
    index = await _index(database, names)
    best = dict.fromkeys(
        each.document for each in await index.search(queries, embedder, matching=True)
    )
    drawn, sizes = [], {each.name: len(each.text.unquoted) for each in beside}
    for document in (index.documents[number] for number in islice(best, _FILES_DRAWN)):
        with_it = sizes | {document.name: len(document.text.unquoted)}
        if sum(with_it.values()) <= CONTEXT_MAX_CHARS:
            drawn.append(document)
            sizes = with_it
    return drawn


async def embed_once(
    database: Database, embedder: Embedder, documents: Sequence[Document]
) -> bytes | None:
    """Their vectors, in order. Those that a library already holds are not worked out again."""
    columns, digests = library_files.c, list(map(_digest, documents))
    held = select(columns.digest, columns.vectors).ext(distinct_on(columns.digest))
    held = held.where(columns.digest.in_(digests), columns.vectors.is_not(None))
    async with database.autocommit() as connection:
        known = {row.digest: row.vectors for row in await connection.execute(held)}
    for digest, document in zip(digests, documents, strict=True):
        if (vectors := await embed_passages([document], embedder, known.get(digest))) is None:
            return None
        known[digest] = vectors.tobytes()
    return b"".join(known[digest] for digest in digests)


def _digest(document: Document) -> str:
    return sha256_hex(document.text.unquoted.encode())


async def _find(connection: AsyncConnection, name: str) -> LibraryRow:
    rows = {row.name: row for row in await connection.execute(select(libraries))}
    if found := rows.get(typed_id(name)):
        return found
    remedy = f"Did you mean '{nearest(name[:50], rows)}'?" if rows else "There is none yet."
    raise NotFound(f"No library is called {name[:50]!a}.", remedy, commands=["library list"])


def _refuse_if_still_too_heavy(library: LibraryRow, file: str) -> None:
    """Finding that out again would cost every search half a minute."""
    refusal = UnreadableFile(f"{library.name}/{file}", "too_heavy")
    if library.synced_at and refusal.cause in library.skipped:
        with suppress(OSError):
            if Path(library.path, file).stat().st_ctime < library.synced_at.timestamp():
                raise refusal


async def _index(database: Database, names: Sequence[str]) -> Index:
    """A text that is there twice is searched once."""
    columns = library_files.c
    once = select(library_files).where(columns.library.in_(names)).ext(distinct_on(columns.digest))
    async with database.autocommit() as connection:
        rows = (await connection.execute(once.order_by(columns.digest, columns.name))).all()
    documents = [Document.model_validate(row.document) for row in rows]
    vectors = vectors_of(b"".join(row.vectors or b"" for row in rows))
    return await asyncio.to_thread(Index, documents, vectors)


async def _keep(
    database: Database, embedder: Embedder, library: str, name: str, stamp: str, document: Document
) -> None:
    columns = library_files.c
    others = (columns.library == library) & (columns.name != name)
    async with database.autocommit() as connection:
        held = await connection.scalar(select(func.sum(func.length(columns.vectors))).where(others))
    if (held or 0) > _VECTORS_MAX_BYTES:
        raise InvalidRequest(f"The library is full, so {name!r} is left out.", "")
    row = {
        "stamp": stamp,
        "digest": _digest(document),
        "document": document.wire(),
        "vectors": await embed_once(database, embedder, [document]),
    }
    async with database.autocommit() as connection:
        await connection.execute(upsert(library_files, {"library": library, "name": name}, row))


def _entries(folder: Path) -> list[tuple[str, str, Callable[[], bytes | None]]]:
    """Each file's and each commit's name, a stamp that changes when it does, and how to read it."""
    entries: list[tuple[str, str, Callable[[], bytes | None]]] = []
    for name in files_in(folder):
        with suppress(FileNotFoundError):
            facts = (folder / name).stat()
            stamp = f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"
            entries.append((printable(name), stamp, partial(content_of, folder / name)))
    if (folder / ".git").exists():
        form = "--format=%x00%h %as by %an%n%B"
        with suppress(GitFailed):
            log = git(
                folder,
                "log",
                f"-{_COMMITS_MAX}",
                "--abbrev=12",
                "--no-show-signature",
                form,
                "--name-only",
            )
            for commit in log.decode(errors="replace").split("\0")[1:]:
                entries.append((_COMMIT_PREFIX + commit[:12], "", commit[:4000].encode))
    return entries
