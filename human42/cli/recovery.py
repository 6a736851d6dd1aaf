"""`human42 snapshot`, `restore`, `spent` and `redact`."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path

from contract.dollars import micros_at_least, typed_usd
from contract.errors import Conflict, Forbidden, InvalidRequest
from contract.figures import counted, exact_dollars, moment, size
from contract.wording.recovery_wording import (
    PLACE,
    PREDATES_DELETIONS,
    lacks_archived,
    tombstones_known,
    unstated,
    what_goes,
    what_stays,
)
from domains.operations.recovery import state_spending
from domains.operations.snapshots.archived_calls import awaiting_erasure
from domains.operations.snapshots.encryption import (
    keep_own_key,
    key_file_text,
    new_key,
    own_key,
    read_key_file,
)
from domains.privacy import service as privacy
from human42.cli.layout import Entry, entries
from human42.cli.output import Output
from human42.cli.owners_database import owners_database
from human42.cli.transcript import quoted
from human42.stack.address import is_deployed
from human42.stack.bucket_copy import bucket_at, copy_of, is_address
from human42.stack.database_only import database_only
from human42.stack.one_off_workers import run_worker
from human42.stack.progress import Progress
from human42.stack.restore import require_no_world, restore_world
from substrate.db.log import appending
from substrate.settings.folders import Folders, write_private
from substrate.settings.loading import load_settings


async def snapshot(out: Output, to: Path | None, *, drill: bool) -> None:
    folders, progress = Folders.from_environment(), Progress(out.aside)
    settings = load_settings(folders.config)
    orders = json.dumps({"to": to and str(to.expanduser().absolute()), "drill": drill})
    async with database_only(folders, progress) as logins:
        with progress.working("Taking a snapshot"):
            # The sealed votes and the bucket's key are read by a broker's process, not by this one.
            lines = run_worker("snapshots", logins("broker"), settings, folders, orders)
            (told,) = [json.loads(line) async for line in lines]
    out.say(
        Entry("Snapshot", f"{told['events']:,} events, {size(told['sizeBytes'])}"),
        Entry("Head", told["head"]),
        Entry("Folder", told["folder"]),
        *entries("Copied", [PLACE[place] for place in told["copies"][1:]]),
        *entries("Drill", ["It was restored into scratch space, and verified."] if drill else []),
        *entries("Note", [lacks_archived(told["lost"])] if told["lost"] else []),
    )
    out.done(told, ["status"])


async def save_key(out: Output, to: Path) -> None:
    """The world uses the key only once its owner has a copy."""
    folders = Folders.from_environment()
    _require_the_brokers_secrets(folders)
    key = own_key(folders) or new_key()
    if str(to) == "-":
        print(key_file_text(key), end="", flush=True)
    else:
        to = to.expanduser().absolute()
        if to.resolve().is_relative_to(folders.home.resolve()):
            raise InvalidRequest(
                "A key in the world's own folder would be lost with it.", "Name a file elsewhere."
            )
        if to.exists() and read_key_file(to) != key:
            raise Conflict(f"{to} holds another key, and was left as it is.", "Name a new file.")
        write_private(to, key_file_text(key))
    keep_own_key(folders, key)
    out.aside.print("Keep it off this machine. Without it, the copy in S3 cannot be restored.")
    if str(to) != "-":
        out.done({"keyFile": str(to)}, ["snapshot"])


def _require_the_brokers_secrets(folders: Folders) -> None:
    """Elsewhere the key would land under their mount point, where only the others see it."""
    login = folders.login("broker")
    if is_deployed(folders) and not (login.exists() and os.access(login.parent, os.W_OK)):
        raise Forbidden(
            "The key is kept among the broker's secrets, which cannot be written from here.",
            "Run this in Compose's `prepare` service, or in the broker's pod in Kubernetes.",
        )


async def restore(
    out: Output,
    source: str,
    until: int | None,
    newer: Sequence[Path],
    key_file: Path | None,
    for_s3: Mapping[str, str],
    *,
    thorough: bool,
) -> None:
    folders, progress = Folders.from_environment(), Progress(out.aside)
    settings = load_settings(folders.config)
    key = read_key_file(key_file.expanduser()) if key_file else None
    require_no_world(folders)
    copy: AbstractAsyncContextManager[Path]
    if is_address(source):
        bucket = bucket_at(source, for_s3, settings, folders.home)
        copy = copy_of(bucket, folders, progress, has_key=bool(key or own_key(folders)))
    elif for_s3:
        raise InvalidRequest(
            "Options for S3 were given with a folder.", "Write the source as s3://BUCKET/PREFIX."
        )
    else:
        copy = nullcontext(Path(source).expanduser().absolute())
    async with copy as folder:
        restored = await restore_world(
            folder,
            settings,
            folders,
            progress,
            until=until,
            newer=[path.expanduser() for path in newer],
            key=key,
            thorough=thorough,
        )
    notes = [
        tombstones_known(restored.tombstones_until, restored.taken_at),
        "No snapshot holds keys, or where its copies go. Put back those that you had.",
    ]
    if restored.predates_deletions:
        notes.append(PREDATES_DELETIONS)
    if restored.not_restored:
        notes.append(lacks_archived(restored.not_restored))
    if since := restored.spending_unstated_since:
        notes.append(unstated(since))
    out.say(
        Entry("Restored", f"{restored.events:,} events, as of {moment(restored.taken_at)}"),
        Entry("Head", restored.head),
        Entry("World", str(folders.home)),
        *entries("Redacted", restored.redacted),
        *entries("Deleted", [f"the account {each}" for each in restored.deleted_accounts]),
        *entries("Note", notes),
    )
    if since:
        out.suggest("If nothing was spent:", "spent 0")
    out.suggest("Start it with:", "up")
    out.done(restored.wire() | {"notes": notes}, ["up", *(["spent --help"] if since else [])])


async def spent(out: Output, typed: str) -> None:
    micros = micros_at_least(typed_usd(typed))
    async with owners_database(out) as database, appending(database) as log:
        await state_spending(log, micros)
    out.say(f"{exact_dollars(micros)} now counts against the cap, and paid calls may carry on.")
    out.done({"statedMicros": micros}, ["status"])


async def redact(
    out: Output, subject: str, *, purge_history: bool, dry_run: bool, yes: bool
) -> None:
    folders = Folders.from_environment()
    async with owners_database(out) as database:
        async with database.snapshot() as connection:
            reach = await privacy.reach_of(connection, folders.roster, subject)
        staying = entries("Stays", what_stays(reach, purged=purge_history))
        if reach.words or reach.texts:
            out.say(Entry("Words", quoted(reach.words)), *entries("Goes", what_goes(reach)))
        out.say(*staying)
        if dry_run:
            return out.done(reach.wire())
        out.confirm("Redact it, for good?", yes=yes)
        done = await privacy.redact(database, folders, subject, purge_history=purge_history)
        async with database.autocommit() as connection:
            archived = len(await awaiting_erasure(connection))
    gone = f"{counted(done.texts, 'text')} and the words of {counted(done.calls, 'call')}"
    out.say(Entry("Redacted", f"{done.id}: {gone}" if done.changed else "It was so already."))
    if archived:
        files = f"More calls may be in {counted(archived, 'file')} of the archive"
        when = "which the broker rewrites within ten minutes, and `human42 snapshot` at once"
        out.say(Entry("Archive", f"{files}, {when}."))
    if purge_history and reach.merged_commit:
        out.say(Entry("Purged", "The roster's git history no longer has the words."))
    told = {"retired": reach.retired, "notes": what_stays(reach, purged=purge_history)}
    out.done(done.wire() | told | {"archiveFiles": archived}, ["verify", "snapshot"])
