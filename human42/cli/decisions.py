"""`human42 decisions`, `publish` and `retry`."""

import shlex

from rich.text import Text

from contract.figures import moment
from contract.text import shortened
from contract.vocabulary import OWNER
from contract.wording import decision_wording
from domains.decisions import service
from domains.decisions.outcomes import read_track_record, record_outcome
from domains.decisions.queries import list_decisions, read_decision
from domains.world.queries import read_parameters
from human42.cli import decision_lines
from human42.cli.ask import tell_decision
from human42.cli.layout import Entry, entries
from human42.cli.output import Output
from human42.cli.owner import as_owner, as_owner_of_any
from human42.cli.owners_database import owners_database
from human42.cli.transcript import quoted
from human42.stack.progress import Progress
from substrate.settings.folders import Folders
from substrate.settings.loading import load_settings

_QUESTION_SHOWN_CHARS = 160


async def list_own(out: Output, search: str, before: int | None, limit: int) -> None:
    folders = Folders.from_environment()
    site = load_settings(folders.config).observatory.url
    async with owners_database(out) as database, database.snapshot() as connection:
        listed = await list_decisions(
            connection, site, asker=OWNER, words=search, before=before, limit=limit
        )
    for each in listed.decisions:
        state = "published" if each.published else each.status
        out.say(
            Entry("Decision", quoted(shortened(each.question, _QUESTION_SHOWN_CHARS))),
            Entry("", Text(f"{each.id} · {state} · {moment(each.asked_at)}", "dim")),
        )
    if not listed.decisions:
        out.say(decision_wording.NONE_FOUND)
    commands = [f"show {each.id}" for each in listed.decisions[:1]]
    if listed.next_before:
        searching = [search] if search else []
        commands.append(shlex.join(["decisions", *searching, "--before", str(listed.next_before)]))
        out.suggest("Older ones:", commands[-1])
    out.done(listed.wire(), commands)


async def publish(
    out: Output, decision: str, *, words: bool | None, dry_run: bool, yes: bool
) -> None:
    async with as_owner() as owner:
        async with owner.database.snapshot() as connection:
            public = await service.preview(connection, decision, owner.address.url, words=words)
            may_quote = (await read_decision(connection, decision, "")).had_private_sources
        out.say("This is all that anyone would see:", "")
        out.say(*(line for _, line in decision_lines.story(public)))
        out.say(*decision_lines.result(public), *decision_lines.votes(public), "")
        if not public.words_published:
            out.say("The seats' remarks and reasons stay private, unless you give --words.")
        elif may_quote:
            out.say(decision_wording.MAY_QUOTE)
        if not dry_run:
            out.confirm("Publish it, for good?", yes=yes)
            await service.publish(owner.database, decision, "", words=public.words_published)
            out.say(f"Anyone can now read it at {public.url}")
    out.done(public.wire())


async def retry(out: Output, decision: str) -> None:
    async with as_owner_of_any(Progress(out.aside)) as owner:
        retried = await service.retry(owner.database, decision)
        await tell_decision(out, owner, retried, (), wait=True)


async def outcome(out: Output, decision: str | None, option: str) -> None:
    async with owners_database(out) as database:
        if decision:
            await record_outcome(database, decision, option)
        async with database.snapshot() as connection:
            record = await read_track_record(connection, (await read_parameters(connection)).models)
    out.say(Entry("Record", decision_wording.track_record(record)))
    weights = (
        f"{model}: {milli / 10:g}% of votes taken to be right"
        for model, milli in record.accuracy_milli.items()
    )
    out.say(*entries("Weights", weights))
    out.done(record.wire())
