"""`human42 snapshot`, `restore`, `spent` and `redact`."""

import json
from collections.abc import Sequence
from pathlib import Path

from contract.dollars import micros_at_least, typed_usd
from contract.figures import counted, exact_dollars, moment, size
from contract.recovery_wording import PLACE, unstated
from human42.cli.layout import Entry, entries
from human42.cli.output import Output
from human42.stack.database_only import database_only
from human42.stack.errands import run_worker
from human42.stack.progress import Progress
from human42.stack.restore import restore_world
from substrate.archive.pieces import read_world_id
from substrate.archive.tombstones import remember_tombstones
from substrate.settings.folders import Folders
from substrate.settings.loading import load_settings
from substrate.store import redaction
from substrate.store.database import Database
from substrate.store.log import appending
from substrate.store.recovery import state_spending


async def snapshot(out: Output, to: Path | None, *, drill: bool) -> None:
    folders, progress = Folders.from_environment(), Progress(out.aside)
    settings = load_settings(folders.config)
    orders = json.dumps({"to": to and str(to.expanduser().absolute()), "drill": drill})
    async with database_only(folders, progress) as logins:
        with progress.working("Taking a snapshot"):
            # The sealed votes and the bucket's key are read by a broker's process, not by this one.
            lines = run_worker("snapshots", logins.broker, settings, folders, orders)
            (told,) = [json.loads(line) async for line in lines]
    out.say(
        Entry("Snapshot", f"{told['events']:,} events, {size(told['sizeBytes'])}"),
        Entry("Head", told["head"]),
        Entry("Folder", told["folder"]),
        *entries("Copied", [PLACE[place] for place in told["copies"][1:]]),
        *entries("Drill", ["It was restored into scratch space, and verified."] if drill else []),
    )
    out.done(told, ["status"])


async def restore(
    out: Output, source: Path, until: int | None, newer: Sequence[Path], *, thorough: bool
) -> None:
    folders = Folders.from_environment()
    restored = await restore_world(
        source.expanduser().absolute(),
        load_settings(folders.config),
        folders,
        Progress(out.aside),
        until=until,
        newer=[path.expanduser() for path in newer],
        thorough=thorough,
    )
    notes = ["No snapshot holds keys, or where its copies go. Put back those that you had."]
    if since := restored.spending_unstated_since:
        notes.append(unstated(since))
    out.say(
        Entry("Restored", f"{restored.events:,} events, as of {moment(restored.taken_at)}"),
        Entry("Head", restored.head),
        Entry("World", str(folders.home)),
        *entries("Redacted", restored.redacted),
        *entries("Note", notes),
    )
    if since:
        out.suggest("If nothing was spent:", "spent 0")
    out.suggest("Start it with:", "up")
    out.done(restored.wire() | {"notes": notes}, ["up", *(["spent --help"] if since else [])])


async def spent(out: Output, typed: str) -> None:
    micros = micros_at_least(typed_usd(typed))
    async with (
        database_only(Folders.from_environment(), Progress(out.aside)) as logins,
        Database(logins.owner) as database,
        appending(database) as log,
    ):
        await state_spending(log, micros)
    out.say(f"{exact_dollars(micros)} now counts against the cap, and paid calls may carry on.")
    out.done({"statedMicros": micros}, ["status"])


async def redact(out: Output, subject: str) -> None:
    folders = Folders.from_environment()
    async with (
        database_only(folders, Progress(out.aside)) as logins,
        Database(logins.owner) as database,
    ):
        done = await redaction.redact(database, subject)
        async with database.glance() as connection:
            world = await read_world_id(connection)
            remember_tombstones(folders, world, await redaction.read_tombstones(connection))
        async with appending(database) as log:
            await redaction.erase_redacted_patches(log, folders.roster)
    if done.changed:
        gone = f"{counted(done.texts, 'text')} and the words of {counted(done.calls, 'call')}"
        out.say(
            Entry("Redacted", f"{done.id}: {gone}"),
            *entries("Closed", ["It was still open, and goes no further."] if done.closed else []),
            *entries("With it", [f"the daydream {each}" for each in done.daydreams]),
            Entry("Note", "Copies that you made with `snapshot --to` or `export` still hold them."),
        )
    else:
        out.say("It had been redacted already.")
    out.done(done.wire(), ["verify", "snapshot"])
