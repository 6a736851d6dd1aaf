"""Keeps a GitHub repository in step with the log. Nothing waits for it, or reads from it."""

import logging
from collections.abc import Awaitable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Final

from contract import events as e
from contract.errors import Human42Error, InvalidRequest
from domains.changes.mirror.state import (
    MERGED_STAGES,
    MirrorState,
    UnmirroredTask,
    note_mirror,
    read_mirror,
    tasks_behind,
)
from domains.changes.mirror.sync import MirrorSync
from domains.changes.queries import read_tasks
from domains.roster.loading import read_attested_commit
from mind.tasks import Task
from substrate.db.database import Database
from substrate.db.log import now
from substrate.integrations.github.api import Api, Halted, Pace, Refused
from substrate.integrations.github.pushing import Remote
from substrate.settings.folders import Folders
from substrate.settings.schema import GitHub
from substrate.settings.secret_files import GITHUB_TOKEN, read_key

ROUND_SECONDS: Final = 10
LONGEST_PAUSE_SECONDS: Final = 600
# So that a backlog does not keep a redaction waiting.
_TASKS_PER_ROUND: Final = 20
_DEFAULT_BRANCH: Final = ("", 0)

Key = tuple[str, int]
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Round:
    """What one run has to show on GitHub."""

    attested: str | None
    merges: list[tuple[Task, UnmirroredTask]]
    others: list[tuple[Task, UnmirroredTask]]


class Mirror:
    def __init__(
        self, database: Database, settings: GitHub, folders: Folders, site: str | None, pace: Pace
    ) -> None:
        self._database = database
        self._settings = settings
        self._folders = folders
        self._site = site
        self._pace = pace
        self._pause_seconds = ROUND_SECONDS
        # What GitHub refused is set aside for a while, so that it holds up nothing else.
        self._refused: dict[Key, tuple[datetime, Refused]] = {}

    async def mirror(self) -> None:
        """One round. It makes no call unless the log has something new to show."""
        # Two brokers would each open the same issue.
        async with self._database.advisory_lock("mirror") as alone:
            if alone:
                await self._round()

    async def _round(self) -> None:
        async with self._database.autocommit() as connection:
            state = await read_mirror(connection, self._settings.repository)
        if state.paused_until and now() < state.paused_until:
            return
        self._refused = {key: each for key, each in self._refused.items() if now() < each[0]}
        try:
            await self._carry_out(await self._plan(state), state)
        except (Halted, Refused, InvalidRequest) as error:
            asked = error.wait_seconds if isinstance(error, Halted) else 0
            until = now() + timedelta(seconds=max(asked, self._pause_seconds))
            self._pause_seconds = min(2 * self._pause_seconds, LONGEST_PAUSE_SECONDS)
            await self._record(state, error, until)
        else:
            self._pause_seconds = ROUND_SECONDS
            await self._record(state, next((why for _, why in self._refused.values()), None), None)

    async def _plan(self, state: MirrorState) -> _Round:
        async with self._database.snapshot() as connection:
            attested = await read_attested_commit(connection)
            due = [
                each
                for each in await tasks_behind(connection, self._settings.repository)
                if (each.thought, each.number) not in self._refused
            ]
            merges = [each for each in due if each.stage in MERGED_STAGES and not each.closed]
            others = [each for each in due if each not in merges][:_TASKS_PER_ROUND]
            read = await read_tasks(connection, [each.thought for each in merges + others])
        tasks = {(task.thought, task.number): task for task in read}
        return _Round(
            None if attested == state.commit or _DEFAULT_BRANCH in self._refused else attested,
            sorted(
                ((tasks[each.thought, each.number], each) for each in merges),
                key=lambda pair: pair[0].seq_of(e.TaskMerged),
            ),
            [(tasks[each.thought, each.number], each) for each in others],
        )

    async def _carry_out(self, work: _Round, state: MirrorState) -> None:
        if not (work.attested or work.merges or work.others):
            return
        # Each time, so that a new token needs no restart.
        token = read_key(self._folders.home, self._settings.token_file, GITHUB_TOKEN)
        remote = Remote(self._settings, self._folders.roster, token)
        async with Api(self._settings, token, self._pace) as api:
            branch = await api.default_branch()
            visit = MirrorSync(self._database, api, remote, self._site, branch, state.commit)
            # Merges come first: no pull request can be opened for a commit that has landed.
            for task, behind in work.merges:
                await self._attempt((task.thought, task.number), visit.show(task, behind))
            if work.attested:
                await self._attempt(_DEFAULT_BRANCH, visit.advance(work.attested))
            for task, behind in work.others:
                await self._attempt((task.thought, task.number), visit.show(task, behind))

    async def _attempt(self, key: Key, act: Awaitable[None]) -> None:
        try:
            await act
        except Refused as refusal:
            self._refused[key] = now() + timedelta(seconds=LONGEST_PAUSE_SECONDS), refusal

    async def _record(
        self, state: MirrorState, error: Human42Error | None, until: datetime | None
    ) -> None:
        failure = error and str(error)
        if (failure, until) == (state.failure, state.paused_until):
            return
        if error and failure != state.failure:
            _log.warning("the GitHub mirror is behind", exc_info=error)
        async with self._database.transaction() as connection:
            await note_mirror(
                connection,
                self._settings.repository,
                failure=failure,
                failed_at=error and now(),
                paused_until=until,
            )
