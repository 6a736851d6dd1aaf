"""Works out the files on which each stage runs, from the patches of the stages before it.

It is only a cache. After a restart it is made again from the database.
"""

import asyncio
import shutil
from collections.abc import Collection, Sequence
from graphlib import TopologicalSorter
from itertools import combinations
from pathlib import Path

from sqlalchemy import select

from contract.plans import Plan
from contract.wording import workload_wording as wording
from domains.workloads.stage import Stage, StageFailed
from domains.workloads.tables import stages
from substrate.db.database import Database
from substrate.db.job_blobs import read_whole
from substrate.git.bare_copy import BareCopy, Clash
from substrate.git.packs import Pack


class Workspace:
    def __init__(self, database: Database, stage: Stage, folder: Path) -> None:
        self._database = database
        self._workload = stage.workload
        self._plan: Plan = stage.plan
        self._needs = stage.plan.needs
        self.base = stage.workload.base or ""
        self.copy = BareCopy(folder)
        self._working = asyncio.Lock()
        # The commit that each completed stage ended on, and that each set of needs starts on.
        self._ends: dict[int, str] = {}
        self._starts: dict[tuple[int, ...], str] = {(): self.base}

    async def start_of(self, number: int) -> str:
        """The commit with the changes of all that the stage needs. Fails the stage on a clash."""
        async with self._working:
            if not self.copy.folder.exists():
                await self._make_copy()
            if self._needs[number] not in self._starts:
                await self._catch_up(self._before(number))
            return await self._joined(number)

    async def end_of(self, number: int, patch: bytes) -> tuple[str, list[str]]:
        """The commit that the patch makes, and the files that it touches."""
        start = await self.start_of(number)
        if not patch:
            return start, []
        # One at a time, since each may take all the memory that git is allowed.
        async with self._working:
            end = await asyncio.to_thread(self.copy.patched, start, patch, str(number))
        return end, await asyncio.to_thread(self.copy.touched, start, end)

    def completed(self, number: int, end: str) -> None:
        """Once its patch is stored. It spares applying that again."""
        self._ends[number] = end

    async def _make_copy(self) -> None:
        async with self._database.autocommit() as connection:
            content = await read_whole(connection, self._workload.id, self._workload.archive)
        await asyncio.to_thread(BareCopy.of, Pack(self.base, content), self.copy.folder)
        self._ends, self._starts = {}, {(): self.base}

    async def _catch_up(self, numbers: Collection[int]) -> None:
        unknown = {number: self._needs[number] for number in numbers if number not in self._ends}
        for number in TopologicalSorter(unknown).static_order():
            if number in unknown:
                its = select(stages.c.patch).filter_by(workload=self._workload.id, number=number)
                async with self._database.autocommit() as connection:
                    patch = await connection.scalar(its)
                start = await self._joined(number)
                self._ends[number] = await asyncio.to_thread(
                    self.copy.patched, start, patch or b"", str(number)
                )

    async def _joined(self, number: int) -> str:
        if (needs := self._needs[number]) not in self._starts:
            ends = dict.fromkeys(self._ends[need] for need in needs)
            joined, *others = [end for end in ends if end != self.base] or [self.base]
            try:
                for other in others:
                    joined = await asyncio.to_thread(self.copy.merged, joined, other)
            except Clash as clash:
                culprits = await self._culprits(number, clash.paths)
                raise StageFailed(wording.clash(culprits, clash.paths)) from None
            self._starts[needs] = joined
        return self._starts[needs]

    async def _culprits(self, number: int, paths: Sequence[str]) -> list[str]:
        """Those that touched the files, and of which neither comes before the other."""
        theirs = select(stages.c.number).where(
            stages.c.workload == self._workload.id,
            stages.c.number.in_(self._before(number)),
            stages.c.files.overlap(list(paths)),
        )
        async with self._database.autocommit() as connection:
            before = {each: self._before(each) for each in await connection.scalars(theirs)}
        pairs = (
            p
            for p in combinations(before, 2)
            if p[0] not in before[p[1]] and p[1] not in before[p[0]]
        )
        found = {each for pair in pairs for each in pair} or self._needs[number]
        return [self._plan.stages[each].id for each in sorted(found)]

    def _before(self, number: int) -> set[int]:
        found, unseen = set[int](), set(self._needs[number])
        while unseen:
            found |= unseen
            unseen = {need for each in unseen for need in self._needs[each]} - found
        return found


class Workspaces:
    """One for each open workload, in a folder that is theirs alone."""

    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._folder = folder
        self._open: dict[str, Workspace] = {}

    def of(self, stage: Stage) -> Workspace:
        if (workload := stage.workload.id) not in self._open:
            self._open[workload] = Workspace(self._database, stage, self._folder / workload)
        return self._open[workload]

    def known(self) -> set[str]:
        return {*self._open, *(each.name.partition(".")[0] for each in self._folder.glob("*"))}

    async def remove(self, workload: str) -> None:
        self._open.pop(workload, None)
        for folder in list(self._folder.glob(f"{workload}*")):
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
