"""`human42 repositories`, and what `doctor` says of them."""

from collections.abc import AsyncIterator

from rich.text import Text

from contract.repositories import PullRequestView
from domains.repositories.queries import list_pull_requests, read_failures
from human42.cli.layout import Entry
from human42.cli.output import Output
from human42.cli.owners_database import owners_database
from human42.stack.one_off_workers import run_check
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.loading import load_settings
from substrate.settings.schema import Settings
from workers.findings import Check, failed, note


async def list_all(out: Output) -> None:
    listed = load_settings(Folders.from_environment().config).repositories
    async with owners_database(out) as database, database.snapshot() as connection:
        failures = await read_failures(connection, listed)
        views = await list_pull_requests(connection, listed)
    for each in listed:
        out.say(Entry("Repository", f"{each.name}: {each.access.address}"))
        if failure := failures.get(each.name):
            out.say(Entry("", Text(failure, "red")))
    if not listed:
        out.say("There is no repository yet. Add one under [[repositories]] in config.toml.")
    for view in views:
        out.say(Entry("Proposal", f"{view.thought} for {view.repository}: {view.message}"))
        if where := _where(view):
            out.say(Entry("", where))
    repositories = [
        {"name": each.name, "url": each.access.address, "failure": failures.get(each.name)}
        for each in listed
    ]
    result = {"repositories": repositories, "pullRequests": [view.wire() for view in views]}
    out.done(result, ["approvals"])


async def check_repositories(settings: Settings, folders: Folders) -> AsyncIterator[Check]:
    """Needs no running world. The tokens are read by a broker that lives for just this."""
    async for check in run_check("forge_check", settings, folders):
        yield check
    for each in settings.repositories:
        if not each.verify:
            unverified = f"{each.name}: It has no verify commands, so no patch for it is tested."
            yield note("repository", unverified)


async def check_rounds(settings: Settings, database: Database) -> AsyncIterator[Check]:
    async with database.autocommit() as connection:
        failures = await read_failures(connection, settings.repositories)
    for name, failure in failures.items():
        yield failed("repository", f"{name}: {failure}")


def _where(view: PullRequestView) -> str | None:
    if view.state == "redacted" or view.url:
        return view.url
    return view.workload and f"human42 workload show {view.workload}"
