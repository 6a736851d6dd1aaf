"""Wakes each Idea whose task need no longer wait."""

from temporalio.client import Client
from temporalio.service import RPCStatusCode

from contract import steps
from domains.changes.queries import tasks_with_news
from substrate.db.database import Database
from substrate.db.log import head_seq
from workers.temporal import ignoring


class TaskWaker:
    def __init__(self, client: Client, database: Database) -> None:
        self._client = client
        self._database = database
        self._seen_seq = 0
        self._woken: set[tuple[str, int, str]] = set()

    async def wake_tasks(self) -> None:
        """Once for each piece of news, or a task that is slow to move would fill its history."""
        async with self._database.autocommit() as connection:
            if await head_seq(connection) == self._seen_seq:
                return
        async with self._database.snapshot() as connection:
            head = await head_seq(connection)
            news = await tasks_with_news(connection, self._seen_seq)
        for thought in sorted({thought for thought, *_ in news - self._woken}):
            idea = self._client.get_workflow_handle(steps.idea_workflow_id(thought))
            # One that should be running is started by the Mind, and then reads the log.
            with ignoring(RPCStatusCode.NOT_FOUND):
                await idea.signal(steps.LOOK_SIGNAL)
        self._seen_seq, self._woken = head, news
