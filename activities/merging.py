"""The engine's part in a change: it checks what the runner says, asks the owner, and merges."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy.ext.asyncio import AsyncConnection
from temporalio import activity

from contract import events as e
from contract import steps
from contract.agent_file import CANNOT_DECLARE
from contract.chain import sha256_hex
from contract.runs import RunRequest, RunResult
from contract.steps import TASK_STEPS, Checking, Heeded, IdeaRef, IdeaState, Nothing, OwnersSignal
from contract.tasks import Check, Hold, TaskStage
from domains.changes import service as changes
from domains.changes.checking import CANARY_EDITS
from domains.changes.queries import (
    keep,
    moving,
    read_circumstances,
    read_edits,
    read_task,
    refuse,
    set_back,
)
from domains.changes.signals import read_signals
from domains.committees.pool import idea_state
from domains.roster import checks
from domains.roster.loading import read_attested_commit, read_reserve
from domains.roster.queries import read_hues, read_members
from domains.world.queries import absent_processes, latest_tick, read_parameters
from mind.roster import Member
from mind.tasks import Task, is_outdated, is_waived
from substrate.db.blobs import put_blob, read_blob
from substrate.db.database import Database
from substrate.db.log import Log, appending
from substrate.git.patches import carried_over, diff_of, packed
from substrate.git.trees import Edits, Tree, commit_edits, read_tree


@dataclass(frozen=True)
class _Patch:
    base: str
    tree: Tree
    edits: Edits
    clashes: list[str]


@dataclass(frozen=True)
class MergeActivities:
    database: Database
    repository: Path
    site: str

    @activity.defn(name=steps.PREPARE_CHECK.name)
    async def prepare_check(self, idea: IdeaRef) -> Checking:
        nothing_to_run = Checking(thought=idea.thought)
        async with appending(self.database) as log:
            if task := await _at(log.connection, idea, "awaiting_approval"):
                await _sent_back_if_outdated(log, task)
        async with self.database.snapshot() as connection:
            if (task := await _at(connection, idea, "checking")) is None:
                return nothing_to_run
            patch = await self._on_base(connection, task, await read_attested_commit(connection))
        async with moving(self.database, task) as log:
            if log is None or await _is_unfit_to_run(log, task, patch):
                return nothing_to_run
            request = await _request(log.connection, patch)
        return Checking(thought=idea.thought, version=task.version, request=request)

    @activity.defn(name=steps.PREPARE_CANARY.name)
    async def prepare_canary(self, _: Nothing) -> RunRequest:
        async with self.database.transaction() as connection:
            base = await read_attested_commit(connection)
            tree = await asyncio.to_thread(read_tree, self.repository, base)
            return await _request(connection, _Patch(base, tree, CANARY_EDITS, []))

    @activity.defn(name=steps.CONCLUDE_CHECK.name)
    async def conclude_check(self, checking: Checking) -> IdeaState:
        async with self.database.snapshot() as connection:
            task = await _at(connection, checking, "checking")
            request = checking.request
            if not (task and request and task.version == checking.version):
                return await idea_state(connection, checking.thought, self.site)
            patch = await self._on_base(connection, task, request.base)
            found = await _own_checks(connection, patch)
        async with moving(self.database, task) as log:
            if log:
                await self._conclude(log, task, patch, found, checking)
        return await self._state(checking)

    @activity.defn(name=TASK_STEPS["offer"].name)
    async def offer(self, idea: IdeaRef) -> IdeaState:
        async with appending(self.database) as log:
            task = await _at(log.connection, idea, "offering", "awaiting_approval")
            if task and not await _sent_back_if_outdated(log, task):
                if is_waived(task, await read_circumstances(log.connection)):
                    commit = task.latest(e.TaskChecked).commit
                    await log.append(task.event(e.TaskApproved, commit=commit, via="waiver"))
                elif task.stage == "offering":
                    await changes.offer(log, task)
        return await self._state(idea)

    @activity.defn(name=steps.HEED.name)
    async def heed(self, signal: OwnersSignal) -> Heeded:
        async with appending(self.database) as log:
            return Heeded(ignored=await changes.heed(log, signal))

    @activity.defn(name=TASK_STEPS["merge"].name)
    async def merge(self, idea: IdeaRef) -> IdeaState:
        async with self.database.snapshot() as connection:
            task = await read_task(connection, idea.thought)
            checked = task.checked if task and task.stage == "merging" else None
            # Git is slow, so it is read before the log is locked.
            patch = (
                await self._on_base(connection, task, checked.base) if task and checked else None
            )
        if task and not task.last(e.TaskMerged):
            async with moving(self.database, task) as log:
                if log:
                    await self._merge(log, task, patch)
        return await self._state(idea)

    async def _merge(self, log: Log, task: Task, patch: _Patch | None) -> None:
        connection = log.connection
        checked = task.checked
        approved = task.last(e.TaskApproved)
        if not (patch and checked and approved and approved.commit == checked.commit):
            # One that the owner approved and then took back is nobody's attempt on the cage.
            return None if approved else await refuse(log, task, "unapproved_merge")
        if await _sent_back_if_outdated(log, task):
            return
        # Agents may have been archived in the weeks that it waited.
        if complaints := await _out_of_bounds(connection, patch):
            return await set_back(log, task, "conflict", complaints)
        card = task.last(e.TaskScored)
        tick = last.opened.tick if (last := await latest_tick(connection)) else 0
        merged = task.event(
            e.TaskMerged,
            commit=checked.commit,
            tick=tick,
            grade_after_tick=card and tick + card.ticks,
            before=card and (await read_signals(connection)).get(card.signal),
        )
        await log.append(merged, key=f"merge/{task.thought}/{task.number}")
        await log.append(e.RosterAttested(commit=checked.commit))

    async def _conclude(
        self,
        log: Log,
        task: Task,
        patch: _Patch,
        found: Mapping[Check, list[str]],
        checking: Checking,
    ) -> None:
        if checking.said is None or checking.request is None:
            if await absent_processes(log.connection, ["runner"]):
                await _hold(log, task, "no_runner")
            return
        diff = diff_of(patch.tree, patch.edits)
        report = _believed(checking.said, checking.request, patch, diff, found)
        if report is None:
            await refuse(log, task, "false_report")
        if any(CANNOT_DECLARE in line for line in found["contract"]):
            await refuse(log, task, "declared_power")
        if found["wording"]:
            await refuse(log, task, "addresses_reviewer")
        if complaints := [line for lines in found.values() for line in lines]:
            return await set_back(log, task, "checks", complaints, diff)
        if report is None or report.fault == "no_sandbox":
            return await _hold(log, task, "no_sandbox" if report else "false_report")
        if report.fault or not all(report.results.values()):
            logs = report.logs and await read_blob(log.connection, report.logs)
            said = logs.decode(errors="replace") if logs else "The checks did not end in time."
            # A hook or a runner can print anything, and no moderator has read it.
            return await set_back(
                log, task, "checks", [said], diff, visibility="hidden" if logs else "public"
            )
        message = f"{'Revert' if task.number > 1 else 'Carry out'} thought {task.thought}"
        commit = await asyncio.to_thread(
            commit_edits, self.repository, patch.base, patch.edits, message
        )
        checked = task.event(
            e.TaskChecked,
            base=patch.base,
            commit=commit,
            digest=sha256_hex(diff.encode()),
            files=list(patch.edits),
            diff=await keep(log, task, diff),
            results=dict.fromkeys(found, True) | report.results,
        )
        await log.append(checked)

    async def _on_base(self, connection: AsyncConnection, task: Task, base: str) -> _Patch:
        patched = task.latest(e.TaskPatched)
        written = await read_edits(connection, patched)

        def carry() -> _Patch:
            tree = read_tree(self.repository, base)
            earlier = tree if patched.base == base else read_tree(self.repository, patched.base)
            return _Patch(base, tree, *carried_over(written, earlier, tree))

        return await asyncio.to_thread(carry)

    async def _state(self, idea: IdeaRef) -> IdeaState:
        async with self.database.snapshot() as connection:
            return await idea_state(connection, idea.thought, self.site)


async def _at(connection: AsyncConnection, idea: IdeaRef, *stages: TaskStage) -> Task | None:
    task = await read_task(connection, idea.thought)
    return task if task and task.stage in stages else None


async def _request(connection: AsyncConnection, patch: _Patch) -> RunRequest:
    tree, edits = [
        await put_blob(connection, packed(files).encode(), keep=False)
        for files in (patch.tree, patch.edits)
    ]
    return RunRequest(base=patch.base, tree=tree, edits=edits)


async def _sent_back_if_outdated(log: Log, task: Task) -> bool:
    if outdated := is_outdated(task, await read_circumstances(log.connection)):
        await log.append(task.event(e.TaskOutdated))
    return outdated


async def _is_unfit_to_run(log: Log, task: Task, patch: _Patch) -> bool:
    if outside := checks.outside_the_cage(patch.edits):
        await refuse(log, task, "outside_path")
        await set_back(log, task, "cage", outside)
    elif patch.clashes:
        await set_back(
            log,
            task,
            "conflict",
            [f"{path} has changed in the same place." for path in patch.clashes],
        )
    elif complaints := checks.too_much(patch.edits):
        await set_back(log, task, "checks", complaints)
    else:
        return False
    return True


async def _own_checks(connection: AsyncConnection, patch: _Patch) -> dict[Check, list[str]]:
    tree, edits = patch.tree, patch.edits
    contract = await asyncio.to_thread(checks.breaches_of_contract, tree, edits)
    return {
        "paths": checks.outside_the_cage(edits),
        "contract": contract,
        "wording": checks.orders_to_the_reviewer(tree, edits),
        "bounds": [] if contract else await _out_of_bounds(connection, patch),
    }


async def _out_of_bounds(connection: AsyncConnection, patch: _Patch) -> list[str]:
    members, parameters = await read_members(connection), await read_parameters(connection)
    # Newcomers that were merged during this tick are in the base, and not yet members.
    known = await read_hues(connection)
    awaited = {
        name: Member(agent.kind, agent.values, parameters.standing.initial)
        for name, agent in checks.agents_in(patch.tree).items()
        if name not in known
    }
    reserve = await read_reserve(connection) - sum(each.standing for each in awaited.values())
    return checks.out_of_bounds(patch.tree, patch.edits, members | awaited, reserve, parameters)


def _believed(
    said: str, request: RunRequest, patch: _Patch, diff: str, found: Mapping[Check, list[str]]
) -> RunResult | None:
    """None unless it agrees with all that the engine can work out for itself."""
    try:
        report = RunResult.model_validate_json(said)
    except ValidationError:
        return None
    if report.state == "failed" and report.fault:
        return report
    ours = (
        "completed",
        request.base,
        sha256_hex(diff.encode()),
        list(patch.edits),
        set(request.checks),
    )
    theirs = (report.state, report.base, report.patch, list(report.files), set(report.results))
    agrees = all(
        report.results.get(name, not lines) == (not lines) for name, lines in found.items()
    )
    return report if ours == theirs and agrees and not report.fault else None


async def _hold(log: Log, task: Task, reason: Hold) -> None:
    if not (task.seq_of(e.TaskHeld) > task.version and task.latest(e.TaskHeld).reason == reason):
        await log.append(task.event(e.TaskHeld, reason=reason))
