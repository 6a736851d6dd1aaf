"""A world whose log is written by hand, and its mirror on either forge."""

from contract import events as e
from domains.changes.mirror.mirror import Mirror
from domains.changes.mirror.retries import LONGEST_PAUSE_SECONDS
from domains.roster.loading import read_attested_commit
from human42.cli.checks.running import check_mirror
from substrate.db.log import appending
from substrate.forges.api import Pace
from substrate.git.trees import commit_edits
from substrate.settings.folders import write_private
from tests.support import graduates

PATH = "framings/conversation.md"


class MirroredWorld:
    def __init__(self, store, clock, settings, token, requests):
        self.store, self.clock, self.settings, self.requests = store, clock, settings, requests
        self.roster = store.folders.roster
        self.token_file = store.folders.home / settings.token_file
        write_private(self.token_file, f"{token}\n")

    async def round(self, after_seconds=LONGEST_PAUSE_SECONDS):
        """By a new process each time, so that nothing rests on what one remembers."""
        self.clock.advance(seconds=after_seconds)
        store, before = self.store, len(self.requests)
        await Mirror(store.broker, self.settings.access, store.folders, None, Pace(0)).mirror()
        return self.requests[before:]

    async def failure(self):
        check = await check_mirror(self.settings.access, self.store.owner)
        return check.message if check.result == "failed" else None

    async def attested(self):
        async with self.store.owner.autocommit() as connection:
            return await read_attested_commit(connection)

    async def commit(self, words, path=PATH):
        return commit_edits(self.roster, await self.attested(), {path: words.encode()}, "Edit")

    async def append(self, *events):
        async with appending(self.store.admin) as log:
            await log.extend(events)

    async def graduate(self, kind, words):
        async with appending(self.store.admin) as log:
            return await graduates.graduated(log, kind, words)

    async def offer(self, words, thought=None):
        thought = thought or await self.graduate("change", words)
        base, commit = await self.attested(), await self.commit(words)
        async with appending(self.store.admin) as log:
            await graduates.offered(log, thought, base, commit, review="Sound, says @grace.")
        return thought, commit

    async def merge(self, thought, commit):
        merged = e.TaskMerged(thought=thought, commit=commit, tick=0, grade_after_tick=9)
        await self.append(merged, e.RosterAttested(commit=commit))
