"""The workflow of one sync of hooks, and the baseline: a runner with no gate in its way."""

import asyncio
import sys
from dataclasses import replace
from pathlib import Path

from temporalio import workflow

from substrate.runners.bubblewrap import Bubblewrap

with workflow.unsafe.imports_passed_through():
    from activities.runner import RunnerActivities
    from contract import steps
    from contract.hooks import HookJob
    from domains.changes.checking import PatchChecker
    from substrate.db.blobs import put_blob, read_blob
    from substrate.db.database import Database
    from substrate.gate import protocol
    from substrate.gate.client import Blobs
    from substrate.runners.interpreter import Interpreter
    from workers.temporal import connect, make_worker
    from workflows.calling import ask_runner

QUEUE = "ungated"


@workflow.defn
class Sync:
    @workflow.run
    async def run(self, queue: str, jobs: list[HookJob]) -> list[str | None]:
        step = replace(steps.HOOK, queue=queue)
        return await asyncio.gather(*(ask_runner(step, job, "hook", 60) for job in jobs))


class DirectBlobs(Blobs):
    """Keeps the runner's cache, and goes to the database where that would go to the gate."""

    def __init__(self, database: Database) -> None:
        super().__init__(None)
        self._database = database

    async def _call(self, method: str, token: bytes, body: bytes) -> bytes:
        async with self._database.autocommit() as connection:
            if method == protocol.GET_BLOB:
                return await read_blob(connection, body.decode())
            return (await put_blob(connection, body, keep=False)).encode()


async def serve(address: str, scratch: Path, login: str) -> None:
    client = await connect(address, "default")
    async with Database(login, connections=4) as database, Interpreter() as sandbox:
        running = RunnerActivities(
            DirectBlobs(database), sandbox, PatchChecker(Bubblewrap(scratch))
        )
        await make_worker(client, QUEUE, [running.hook]).run()


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1], Path(sys.argv[2]), sys.stdin.read()))
