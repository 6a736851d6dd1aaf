"""A listed repository on either forge, and a world in which workloads are ended by hand."""

import json

from contract.text import Untrusted
from contract.workloads import Verification
from domains.changes.mirror.retries import LONGEST_PAUSE_SECONDS
from domains.operations.notifications import Notifier
from domains.repositories.queries import list_pull_requests, read_failures
from domains.repositories.service import accept_for
from domains.repositories.steps import RepositorySteps
from substrate.db.log import appending
from substrate.forges.api import Pace
from substrate.git.commands import git, git_line
from substrate.git.trees import commit_edits
from tests.support import graduates
from tests.support.outside import saved
from tests.support.store import scripted_settings
from tests.support.task_driver import staff

WORKFLOW = ".gitea/workflows/test.yml"
FILES = {
    "greeting.txt": b"Hello\n",
    WORKFLOW: b"on: [push, pull_request]\njobs:\n  test:\n    runs-on: none\n"
    b"    steps:\n      - run: make test\n",
}


def first_commit(bare):
    """It has a parent, so that a fetch of it alone is shallow."""
    root = git_line(bare, "commit-tree", git_line(bare, "mktree"), given=b"Begin")
    return commit_edits(bare, root, FILES, "Greet")


def listing(hosted, home, **keys):
    return {
        "name": "site",
        "forge": "gitea",
        "url": hosted.url,
        "repository": hosted.repository,
        "token_file": saved(home, "forge.key", hosted.token),
    } | keys


class ListedWorld:
    def __init__(self, store, clock, entry, bare, requests):
        self.store, self.clock, self.entry = store, clock, entry
        self.bare, self.requests = bare, requests

    @property
    def settings(self):
        return scripted_settings(
            models=staff("implementer"),
            repositories=[self.entry],
            observatory={"public_url": "https://mind.test"},
        )

    async def round(self, after_seconds=LONGEST_PAUSE_SECONDS):
        """By a new process each time, so that nothing rests on what one remembers."""
        self.clock.advance(seconds=after_seconds)
        store, before = self.store, len(self.requests)
        await RepositorySteps(store.broker, self.settings, store.folders, Pace(0)).tend()
        return self.requests[before:]

    async def accept(self, words="Greet the world", thought=None):
        if thought is None:
            async with appending(self.store.admin) as log:
                thought = await graduates.graduated(log, "proposal", words)
        async with appending(self.store.owner) as log:
            await accept_for(log, thought, "site", self.settings.repositories)
        return thought

    async def written(self, edits=None, *, words="Greet the world", output="ok", thought=None):
        """A proposal whose workload has completed. `edits` may be the patch itself."""
        thought = await self.accept(words, thought)
        await self.round()
        await self.end_workload("completed", edits, output)
        return thought

    async def end_workload(self, state, edits=None, output=""):
        ending = "UPDATE workloads SET state = :state, ended_at = now() WHERE ended_at IS NULL"
        ((workload, base),) = await self.store.sql(f"{ending} RETURNING id, base", state=state)
        patch = {"greeting.txt": b"Hello, world\n"} if edits is None else edits
        if isinstance(patch, dict):
            made = commit_edits(self.bare, base, patch, "Edit")
            patch = git(self.bare, "diff-tree", "-r", "-p", "--binary", "-M", base, made)
        passed = Verification(
            command=Untrusted("make test"), passed=True, status=0, log=Untrusted(output)
        )
        await self.store.sql(
            "UPDATE workload_stages SET patch = :patch, files = '{greeting.txt}', "
            "verifications = CAST(:results AS jsonb) WHERE workload = :workload AND number = 1",
            patch=patch,
            results=json.dumps([passed.wire()]),
            workload=workload,
        )

    async def latest(self):
        async with self.store.owner.autocommit() as connection:
            return (await list_pull_requests(connection, self.settings.repositories))[0]

    async def failure(self):
        async with self.store.owner.autocommit() as connection:
            return (await read_failures(connection, self.settings.repositories)).get("site")

    async def told(self):
        """The messages to the owner about pull requests."""
        await Notifier(self.store.broker, self.settings, self.store.folders.home).report()
        about = "SELECT body FROM messages WHERE title LIKE '%pull request%' ORDER BY number"
        return [body for (body,) in await self.store.sql(about)]
