"""`human42 queue stats` and `human42 runs`."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Final

from rich.table import Table
from rich.text import Text
from temporalio.client import Client
from temporalio.service import RPCError

from contract.errors import Unavailable
from contract.figures import counted, moment
from contract.queues import QueueStats, QueueView, RunView
from contract.text import printable
from contract.wording import control_wording
from contract.wording import queue_wording as wording
from domains.queues.runs import RunReader, filters_of
from domains.queues.stats import read_queue_stats
from domains.world.observations import latest_observations
from domains.world.queries import open_incidents
from domains.world.temporal_links import TemporalLinks
from human42.cli.layout import LABEL_WIDTH, Entry, entries
from human42.cli.output import Output
from human42.cli.owner import as_owner
from human42.stack.address import Address
from substrate.db.log import now
from substrate.settings.loading import load_settings
from workers.temporal import connect_to

_SUGGESTIONS_SHOWN: Final = 5
_WAITS_SHOWN: Final = 5
_MODES: Final = {
    "off": "It is off.",
    "dry_run": "It is a dry run. To apply its suggestions, set enforce = true under [observer].",
    "enforced": "Its suggestions are applied, within their bounds.",
}


async def show_stats(out: Output) -> None:
    async with as_owner() as owner, _temporal(owner.address) as client:
        stats = await read_queue_stats(client, owner.database, _links(owner.address))
        async with owner.database.autocommit() as connection:
            observations = await latest_observations(connection, _SUGGESTIONS_SHOWN)
    observer = load_settings(owner.folders.config).observer
    mode = "off" if not observer.enabled else "enforced" if observer.enforce else "dry_run"
    out.say(_table(stats), "")
    holds = {hold.id: hold for queue in stats.queues for hold in queue.holds}
    out.say(*entries("Held", (Text(control_wording.state(e), "red") for e in holds.values())))
    for queue in stats.queues:
        out.say(*_remarks(queue))
    out.say(Entry("Observer", _MODES[mode]))
    for each in observations:
        out.say(Entry("", f"{moment(each.at)}. {wording.symptoms(each)} {wording.outcome(each)}"))
    notes = owner.unapplied()
    if stats.unexamined_runs:
        notes.append(f"The steps of {counted(stats.unexamined_runs, 'open run')} are not counted.")
    out.say(*entries("Note", notes))
    for number, url in enumerate(filter(None, (queue.url for queue in stats.queues))):
        _link(out, "" if number else "Temporal", url)
    told = {"mode": mode, "observations": [each.wire() for each in observations]}
    out.done(stats.wire() | {"observer": told}, ["runs --state stuck"])


async def list_runs(out: Output, kind: str | None, state: str | None, limit: int) -> None:
    # A mistyped filter is named even if the world is down.
    filters_of(kind, state)
    async with as_owner() as owner, _temporal(owner.address) as client:
        async with owner.database.autocommit() as connection:
            incidents = await open_incidents(connection)
        reader = RunReader(client, incidents, _links(owner.address))
        listed = await reader.list_runs(kind, state, limit)
    for run in listed.runs:
        label = "stuck" if run.stuck else run.state.replace("_", " ")
        out.say(Entry(label.capitalize(), _heading(run)), *entries("", _doings(run)))
        if run.url:
            _link(out, "", run.url)
    if not listed.runs:
        out.say("No run matches.")
    if listed.more:
        out.say("There may be more. Raise --limit, or narrow the list with --kind or --state.")
    out.done(listed.wire(), ["queue stats"])


@asynccontextmanager
async def _temporal(address: Address) -> AsyncIterator[Client]:
    def unavailable(how: str) -> Unavailable:
        cause = f"Temporal at {address.temporal_address} {how}."
        return Unavailable(cause, "See what is down.", commands=["doctor"])

    try:
        client = await connect_to(address)
    except RuntimeError:
        raise unavailable("cannot be reached") from None
    try:
        yield client
    except RPCError as error:
        raise unavailable(f"failed a request with {error.status.name}") from None


def _links(address: Address) -> TemporalLinks | None:
    ui_url = address.temporal_ui_url
    return TemporalLinks(ui_url, address.temporal_namespace) if ui_url else None


def _link(out: Output, label: str, url: str) -> None:
    """Never folded, so that it can be clicked."""
    line = Text.assemble((f"{label:<{LABEL_WIDTH}} ", "bold"), (url, "dim"))
    out.console.print(line, soft_wrap=True)


def _table(stats: QueueStats) -> Table:
    table = Table("Queue", box=None, pad_edge=False, collapse_padding=True)
    for name in ("Backlog", "Oldest", "In/min", "Out/min", "Pollers", "Running", "Failing"):
        table.add_column(name, justify="right")
    table.add_column("Priority")
    for queue in stats.queues:
        load = queue.load
        counts = (load.added_per_minute, load.taken_per_minute, load.pollers, load.running)
        table.add_row(
            queue.name,
            f"{load.backlog:,}",
            f"{load.oldest_seconds:,} s" if load.backlog else "-",
            *(f"{count:,}" for count in (*counts, load.failing)),
            "held" if queue.holds else queue.priority,
        )
    return table


def _remarks(queue: QueueView) -> Iterator[Entry]:
    if queue.priority_until:
        yield Entry("Priority", f"{queue.name} has it until {moment(queue.priority_until)}.")
    if queue.backlog_by_priority:
        parts = (f"{count:,} at priority {key}" for key, count in queue.backlog_by_priority.items())
        yield Entry("Backlog", f"{queue.name}: {', '.join(parts)}.")
    for each in queue.failures:
        what = wording.failure(each.failure)
        if each.attempt:
            what = f"{wording.step_name(each.step)} is at attempt {each.attempt:,}, after {what}"
        label = "Retrying" if each.attempt else "Failed"
        yield Entry(label, Text(f"{printable(each.run)}, on {queue.name}. {what}", "red"))


def _heading(run: RunView) -> str:
    lasted = control_wording.lasting(run.started_at, run.closed_at or now())
    when = f"ended on {moment(run.closed_at)}, after" if run.closed_at else "open for"
    return printable(f"{run.id} ({run.kind}), {when} {lasted}")


def _doings(run: RunView) -> Iterator[str | Text]:
    """A committee's seats wait alike, and are said once."""
    ordered = sorted(run.waits, key=lambda wait: wait.state == "running")
    alike = Counter(map(wording.wait, ordered))
    for line, count in list(alike.items())[:_WAITS_SHOWN]:
        yield line if count == 1 else f"{line} ({count:,} such steps)"
    if left := sum(list(alike.values())[_WAITS_SHOWN:]):
        yield f"It has {counted(left, 'more step')} under way."
    if run.failure:
        yield Text(wording.failure(run.failure), "red")
    elif run.state == "running" and not run.waits:
        yield run.details or "It waits for a signal, a timer or a child."
