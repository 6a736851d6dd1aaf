"""Keeps a forge's repository in step with the log. Nothing waits for it, or reads from it."""

from dataclasses import dataclass
from typing import Final

from contract import events as e
from domains.changes.mirror.retries import Retries
from domains.changes.mirror.state import (
    MERGED_STAGES,
    MirrorState,
    UnmirroredTask,
    mirror_key,
    tasks_behind,
)
from domains.changes.mirror.sync import MirrorSync
from domains.changes.queries import read_tasks
from domains.roster.loading import read_attested_commit
from mind.tasks import Task
from substrate.db.database import Database
from substrate.forges.api import Pace
from substrate.forges.connecting import connect
from substrate.settings.folders import Folders
from substrate.settings.forges import ForgeAccess

# So that a backlog does not keep a redaction waiting.
_TASKS_PER_ROUND: Final = 20
_DEFAULT_BRANCH: Final = "the default branch"


@dataclass(frozen=True)
class _Round:
    """What one run has to show on the forge."""

    attested: str | None
    merges: list[tuple[Task, UnmirroredTask]]
    others: list[tuple[Task, UnmirroredTask]]


class Mirror:
    def __init__(
        self,
        database: Database,
        access: ForgeAccess,
        folders: Folders,
        site: str | None,
        pace: Pace,
    ) -> None:
        self._database = database
        self._access = access
        self._folders = folders
        self._site = site
        self._pace = pace
        self._retries = Retries(database, mirror_key(access))

    async def mirror(self) -> None:
        """One round. It makes no call unless the log has something new to show."""
        await self._retries.run(self._round)

    async def _plan(self, state: MirrorState) -> _Round:
        async with self._database.snapshot() as connection:
            attested = await read_attested_commit(connection)
            due = [
                each
                for each in await tasks_behind(connection, mirror_key(self._access))
                if not self._retries.is_set_aside((each.thought, each.number))
            ]
            merges = [each for each in due if each.stage in MERGED_STAGES and not each.closed]
            others = [each for each in due if each not in merges][:_TASKS_PER_ROUND]
            read = await read_tasks(connection, [each.thought for each in merges + others])
        tasks = {(task.thought, task.number): task for task in read}
        waits = attested == state.commit or self._retries.is_set_aside(_DEFAULT_BRANCH)
        return _Round(
            None if waits else attested,
            sorted(
                ((tasks[each.thought, each.number], each) for each in merges),
                key=lambda pair: pair[0].seq_of(e.TaskMerged),
            ),
            [(tasks[each.thought, each.number], each) for each in others],
        )

    async def _round(self, state: MirrorState) -> None:
        work, attempt = await self._plan(state), self._retries.attempt
        if not (work.attested or work.merges or work.others):
            return
        async with connect(self._access, self._folders.home, self._pace) as forge:
            branch, roster = (await forge.describe()).default_branch, self._folders.roster
            visit = MirrorSync(self._database, forge, roster, self._site, branch, state.commit)
            # Merges come first: no pull request can be opened for a commit that has landed.
            for task, behind in work.merges:
                await attempt((task.thought, task.number), visit.show(task, behind))
            if work.attested:
                await attempt(_DEFAULT_BRANCH, visit.advance(work.attested))
            for task, behind in work.others:
                await attempt((task.thought, task.number), visit.show(task, behind))
