"""`human42 library add`, `list` and `remove`, and the libraries' part of `recall`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final

from contract.evidence import Library, LibraryMatch
from contract.figures import counted
from contract.text import printable, typed_id
from domains.evidence.library import (
    add_library,
    list_libraries,
    remove_library,
    search_libraries,
    sync_library,
)
from human42.cli.layout import Entry, entries
from human42.cli.output import Output
from human42.cli.owner import as_owner
from human42.cli.owners_database import owners_database
from human42.stack.embedded import fetch_encoder
from human42.stack.progress import Progress
from substrate.db.database import Database
from substrate.encoder.embedder import Embedder
from substrate.settings.folders import Folders
from substrate.settings.loading import load_settings

_SKIPPED_SHOWN: Final = 10


async def add(out: Output, path: Path, name: str | None) -> None:
    async with owners_database(out) as database:
        name = await add_library(database, path, name)
        await fetch_encoder(
            load_settings(Folders.from_environment().config).embedded,
            Folders.from_environment(),
            Progress(out.aside),
        )
        (added,) = await _level(out, database, [name])
    _say(out, added)
    asking = f'ask "QUESTION" --library {name}'
    out.suggest("Draw on it with:", asking)
    out.done(added.wire(), ["library list"])


async def list_all(out: Output) -> None:
    async with owners_database(out) as database:
        listed = await _level(out, database)
    for each in listed:
        _say(out, each)
    if not listed:
        out.say("There is no library yet. Add one with `human42 library add PATH`.")
    out.done({"libraries": [each.wire() for each in listed]})


async def remove(out: Output, name: str) -> None:
    async with owners_database(out) as database:
        await remove_library(database, name)
    out.say("The library is forgotten. Snapshots that were taken earlier still hold its text.")
    out.done({"removed": typed_id(name)}, ["library list"])


async def matches(out: Output, query: str, limit: int) -> list[LibraryMatch]:
    async with as_owner() as owner:
        names = [each.name for each in await _level(out, owner.database)]
        embedder = Embedder(owner.folders.encoder)
        return (
            await search_libraries(owner.database, embedder, names, query, limit) if names else []
        )


async def _level(out: Output, database: Database, names: Sequence[str] = ()) -> list[Library]:
    embedder = Embedder(Folders.from_environment().encoder)
    async with database.autocommit() as connection:
        for name in names or [each.name for each in await list_libraries(connection)]:
            with out.aside.status(f"Indexing what is new in {name}…"):
                await sync_library(database, embedder, name)
        return [
            each for each in await list_libraries(connection) if each.name in names or not names
        ]


def _say(out: Output, library: Library) -> None:
    size = f"{counted(library.files, 'document')}, {library.characters:,} characters"
    gone = (
        ""
        if Path(library.path).is_dir()
        else " The folder cannot be seen, so this is its last copy."
    )
    out.say(Entry("Library", f"{library.name}: {printable(library.path)}"), Entry("", size + gone))
    out.say(*entries("Left out", library.skipped[:_SKIPPED_SHOWN]))
    if (more := len(library.skipped) - _SKIPPED_SHOWN) > 0:
        out.say(Entry("", f"and {more:,} more, which --json lists"))
