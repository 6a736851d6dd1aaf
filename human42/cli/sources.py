"""`human42 sources list` and `discard`, and what `doctor` says of sources."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from pathlib import Path
from typing import Final

from rich.text import Text

from contract.errors import Human42Error
from contract.figures import counted, moment
from contract.sources import SourceView
from domains.sources.queries import list_sources
from domains.sources.service import discard_waiting
from human42.cli.layout import Entry
from human42.cli.output import Output
from human42.cli.owners_database import owners_database
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.loading import load_settings
from substrate.settings.sources import Source
from substrate.sources.polling import poll_apart
from substrate.sources.webhooks import verifier
from workers.findings import Check, failed, note, ok

_CHECKS_AT_ONCE: Final = 4


async def list_all(out: Output) -> None:
    listed = load_settings(Folders.from_environment().config).sources
    async with owners_database(out) as database, database.snapshot() as connection:
        views = await list_sources(connection, listed)
    for view in views:
        out.say(Entry("Source", _standing(view)))
        if view.failure:
            out.say(Entry("", Text(view.failure, "red")))
    if not views:
        out.say("There is no source yet. Add one under [[sources]] in config.toml.")
    out.done({"sources": [view.wire() for view in views]}, ["doctor"])


async def discard(out: Output, name: str, *, yes: bool) -> None:
    out.confirm("Erase this source's waiting items, for good?", yes=yes)
    async with owners_database(out) as database, database.transaction() as connection:
        count = await discard_waiting(connection, name)
    out.say(f"Discarded {counted(count, 'item')}.")
    out.done({"discarded": count}, ["sources list"])


async def check_connections(
    listed: Sequence[Source], home: Path, at_hand: Collection[str]
) -> AsyncIterator[Check]:
    """Needs no running world, and takes no item."""
    turns = asyncio.Semaphore(_CHECKS_AT_ONCE)

    async def check(source: Source) -> Check:
        reader = "broker" if source.is_polled else "api"
        if source.secret_file and reader not in at_hand:
            unseen = f"Only the {reader} can see its secret, so it was not tried."
            return note("source", f"{source.name}: {unseen}")
        try:
            if source.is_polled:
                async with turns:
                    told = (await poll_apart(source, home, None)).summary
            else:
                verifier(source, home)
                told = f"It takes signed deliveries at /v1/sources/{source.name}."
        except Human42Error as error:
            return failed("source", f"{source.name}: {error}")
        return ok("source", f"{source.name}: {told}")

    for checked in await asyncio.gather(*map(check, listed)):
        yield checked


async def check_polls(listed: Sequence[Source], database: Database) -> AsyncIterator[Check]:
    async with database.snapshot() as connection:
        views = await list_sources(connection, listed)
    for view in views:
        finding = failed if view.failure else ok if view.kind else note
        yield finding("source", f"{_standing(view)} {view.failure or ''}".strip())


def _standing(view: SourceView) -> str:
    if view.kind is None:
        return (
            f"{view.name} is gone from the settings, with {counted(view.waiting, 'item')} waiting. "
            f"To erase them, run: human42 sources discard {view.name}"
        )
    today = f"{view.taken_today:,} of {view.daily_limit:,} today, {view.waiting:,} waiting."
    polled = f" Last polled on {moment(view.polled_at)}." if view.polled_at else ""
    return f"{view.name} ({view.kind}): {today}{polled}"
