"""`human42 events` and `human42 verify`."""

import asyncio
import json
import shlex
from typing import Final

from rich.text import Text

from contract.chain import Event
from contract.errors import InvalidRequest, nearest
from contract.events import PAYLOAD_TYPES
from contract.shape import rfc3339
from contract.views import EventList
from domains.operations.verify import verify
from human42.cli.output import Output
from human42.cli.owner import as_owner
from human42.cli.owners_database import owners_database
from human42.stack.address import NotRunning
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.log import EventFilter, read_events

_FOLLOW_SECONDS: Final = 0.5


async def events(out: Output, wanted: EventFilter, *, after: int, limit: int, follow: bool) -> None:
    """Following with --json prints one object for each batch that arrives."""
    if unknown := next((name for name in wanted.types if name not in PAYLOAD_TYPES), None):
        raise InvalidRequest(
            f"No event has the type {unknown[:50]!a}.",
            f"Did you mean '{nearest(unknown[:50], PAYLOAD_TYPES)}'?",
        )
    async with as_owner() as owner:
        while True:
            try:
                async with owner.database.transaction() as connection:
                    found = await read_events(connection, wanted, after=after, limit=limit)
            except DatabaseUnavailable:
                if not follow:
                    raise
                found = []
            after = found[-1].seq if found else after
            more = [_continuation(wanted, after)] if len(found) == limit and not follow else []
            for event in () if out.as_json else found:
                out.console.print(_line(event), no_wrap=True, overflow="ellipsis")
            if found or not follow:
                out.done(EventList(events=tuple(found)).wire(), more)
            if more:
                out.suggest("There may be more:", more[0])
            if not follow:
                return
            if len(found) < limit:
                await asyncio.sleep(_FOLLOW_SECONDS)
            if not owner.still_running():
                raise NotRunning(owner.folders.home)


def _continuation(wanted: EventFilter, after: int) -> str:
    options = [
        *(("type", name) for name in wanted.types),
        ("agent", wanted.agent),
        ("thought", wanted.thought),
        ("since", wanted.since and rfc3339(wanted.since)),
        ("until", wanted.until and rfc3339(wanted.until)),
    ]
    return shlex.join(["events", f"--after={after}", *(f"--{n}={v}" for n, v in options if v)])


def _line(event: Event) -> Text:
    # The names that say most come first, since a terminal cuts the line short.
    ordered = sorted(event.payload.items(), key=lambda i: i[0] not in ("agent", "thought", "tick"))
    payload = " ".join(
        f"{name}={json.dumps(value, separators=(',', ':'))}" for name, value in ordered
    )
    return Text.assemble(
        (f"{event.seq:>6} {rfc3339(event.occurred_at)} ", "dim"),
        (f"{event.type:<19}", "bold"),
        f" {payload}",
    )


async def verify_log(out: Output, *, rebuild: bool) -> None:
    async with owners_database(out) as database, database.snapshot() as connection:
        with out.console.status("Checking the log…"):
            verified = await verify(connection, rebuild=rebuild)
    out.say(
        f"The log is whole: {verified.events:,} events, {verified.texts:,} texts "
        f"and {verified.votes:,} revealed votes check out.",
        *(["The projections are what the log says they should be."] if rebuild else []),
        f"Head: {verified.head}",
    )
    out.done(verified.wire())
