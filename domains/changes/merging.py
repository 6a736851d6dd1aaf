"""The engine's part in a change: it checks what the runner says, asks the owner, and merges."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.agent_file import CANNOT_DECLARE
from contract.chain import sha256_hex
from contract.render import touches_renderer
from contract.runs import RunLimits, RunRequest, RunResult
from contract.signals import DISPLAY_SIGNALS, Signal
from contract.steps import Checking, IdeaRef, Nothing, OwnersSignal, SignalResult
from contract.tasks import Check, Hold, TaskStage
from domains.changes import service as changes
from domains.changes.checking import CANARY_EDITS
from domains.changes.commit_subjects import carrying_out, reverting
from domains.changes.legibility import read_comparison
from domains.changes.queries import (
    keep,
    moving,
    read_circumstances,
    read_edits,
    read_task,
    refuse,
    set_back,
)
from domains.changes.render import gate, pictures
from domains.changes.signals import read_signals
from domains.roster import checks
from domains.roster.checks import RosterChange
from domains.roster.loading import read_attested_commit
from domains.roster.repository import repository_lock
from domains.roster.service import broken_bounds
from domains.world.queries import absent_processes, latest_tick
from mind.cage import is_renderer_file
from mind.tasks import Task, is_outdated, is_waived
from substrate.db.blobs import put_blob, read_blob
from substrate.db.database import Database
from substrate.db.log import Log, appending
from substrate.git.patches import carried_over, diff_of, packed
from substrate.git.trees import Edits, Tree, commit_edits, edited, read_tree


@dataclass(frozen=True)
class _Patch:
    """A task's edits, carried over to a base."""

    base: str
    tree: Tree
    edits: Edits
    clashes: list[str]


@dataclass(frozen=True)
class MergeSteps:
    """Git is slow, so each step does its reading and committing before it locks the log."""

    database: Database
    repository: Path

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
        async with self.database.autocommit() as connection:
            request = await _request(connection, patch)
        return Checking(thought=idea.thought, version=task.version, request=request)

    async def prepare_canary(self, _: Nothing) -> RunRequest:
        async with self.database.transaction() as connection:
            base = await read_attested_commit(connection)
            tree = await asyncio.to_thread(read_tree, self.repository, base)
            return await _request(connection, _Patch(base, tree, CANARY_EDITS, []))

    async def conclude_check(self, checking: Checking) -> None:
        # A redaction prunes under this lock, so it cannot miss a commit that is in the making.
        async with repository_lock(self.database):
            async with self.database.autocommit() as connection:
                task, request = await _at(connection, checking, "checking"), checking.request
                if not (task and request and task.version == checking.version):
                    return
                if checking.said is None:
                    return await self._hold_without_runner(connection, task)
                patch = await self._on_base(connection, task, request.base)
                found = await _own_checks(connection, patch)
            diff = diff_of(patch.tree, patch.edits)
            report = _believed(checking.said, request, patch, diff, found)
            passed = report and not report.fault and all(report.results.values())
            rendering = None
            if report and passed and "render" in request.checks:
                async with self.database.autocommit() as connection:
                    rendering = await pictures.read_rendering(connection, report.render)
                report = report if rendering else None
            if report and passed and not any(found.values()):
                results = dict.fromkeys(found, True) | report.results
                return await self._commit(task, patch, diff, results, rendering)
        async with moving(self.database, task) as log:
            if log:
                await _record_failure(log, task, report, found, diff)

    async def offer(self, idea: IdeaRef) -> None:
        async with appending(self.database) as log:
            task = await _at(log.connection, idea, "offering", "awaiting_approval")
            if task and not await _sent_back_if_outdated(log, task):
                if is_waived(task, await read_circumstances(log.connection)):
                    commit = task.latest(e.TaskChecked).commit
                    await log.append(task.event(e.TaskApproved, commit=commit, via="waiver"))
                elif task.stage == "offering":
                    await changes.offer(log, task)

    async def check_signal(self, signal: OwnersSignal) -> SignalResult:
        async with appending(self.database) as log:
            return SignalResult(ignored=await changes.check_signal(log, signal))

    async def merge(self, idea: IdeaRef) -> None:
        async with self.database.autocommit() as connection:
            task = await read_task(connection, idea.thought)
            checked = task.checked if task and task.stage == "merging" else None
            patch = (
                await self._on_base(connection, task, checked.base) if task and checked else None
            )
        change = (
            await asyncio.to_thread(RosterChange.of, patch.tree, patch.edits) if patch else None
        )
        if task and not task.last(e.TaskMerged):
            async with repository_lock(self.database), moving(self.database, task) as log:
                if log:
                    await self._merge(log, task, change)

    async def _merge(self, log: Log, task: Task, change: RosterChange | None) -> None:
        connection = log.connection
        checked = task.checked
        approved = task.last(e.TaskApproved)
        if not (change and checked and approved and approved.commit == checked.commit):
            # One that the owner approved and then took back is nobody's attempt on the cage.
            return None if approved else await refuse(log, task, "unapproved_merge")
        if await _sent_back_if_outdated(log, task):
            return
        # Agents may have been archived in the weeks that it waited.
        if complaints := await broken_bounds(connection, change):
            return await set_back(log, task, "conflict", complaints)
        card = task.last(e.TaskScored)
        tick = last.opened.tick if (last := await latest_tick(connection)) else 0
        merged = task.event(
            e.TaskMerged,
            commit=checked.commit,
            tick=tick,
            grade_after_tick=card and tick + card.ticks,
            before=card and await _signal_now(connection, task, card.signal),
        )
        await log.append(merged, key=f"merge/{task.thought}/{task.number}")
        await log.append(e.RosterAttested(commit=checked.commit))

    async def _hold_without_runner(self, connection: AsyncConnection, task: Task) -> None:
        if await absent_processes(connection, ["runner"]):
            async with moving(self.database, task) as log:
                if log:
                    await _hold(log, task, "no_runner")

    async def _commit(
        self,
        task: Task,
        patch: _Patch,
        diff: str,
        results: Mapping[Check, bool],
        rendering: pictures.Rendering | None,
    ) -> None:
        message = (reverting if task.number > 1 else carrying_out)(task.thought)
        commit = await asyncio.to_thread(
            commit_edits, self.repository, patch.base, patch.edits, message
        )
        async with moving(self.database, task) as log:
            if log:
                checked = task.event(
                    e.TaskChecked,
                    base=patch.base,
                    commit=commit,
                    digest=sha256_hex(diff.encode()),
                    files=list(patch.edits),
                    diff=await keep(log, task, diff),
                    results=results,
                )
                await log.append(checked)
                await pictures.forget_pictures(log, task)
                if rendering:
                    after = edited(patch.tree, patch.edits)
                    await pictures.record_rendering(log, task, commit, rendering, patch.tree, after)

    async def _on_base(self, connection: AsyncConnection, task: Task, base: str) -> _Patch:
        patched = task.latest(e.TaskPatched)
        written = await read_edits(connection, patched)

        def carry() -> _Patch:
            tree = read_tree(self.repository, base)
            earlier = tree if patched.base == base else read_tree(self.repository, patched.base)
            return _Patch(base, tree, *carried_over(written, earlier, tree))

        return await asyncio.to_thread(carry)


async def _signal_now(connection: AsyncConnection, task: Task, signal: Signal) -> int | None:
    if signal in DISPLAY_SIGNALS:
        return (await read_comparison(connection, task)).before.get(signal)
    return (await read_signals(connection)).get(signal)


async def _at(connection: AsyncConnection, idea: IdeaRef, *stages: TaskStage) -> Task | None:
    task = await read_task(connection, idea.thought)
    return task if task and task.stage in stages else None


async def _request(connection: AsyncConnection, patch: _Patch) -> RunRequest:
    draws = touches_renderer(patch.edits)
    needed = {
        path: each for path, each in patch.tree.items() if draws or not is_renderer_file(path)
    }
    tree, edits = [
        await put_blob(connection, packed(files).encode(), keep=False)
        for files in (needed, patch.edits)
    ]
    request = RunRequest(base=patch.base, tree=tree, edits=edits)
    if not draws:
        return request
    limits = RunLimits(seconds=request.limits.seconds + gate.LIMITS.seconds)
    return request.model_copy(update={"checks": (*request.checks, "render"), "limits": limits})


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
    change = await asyncio.to_thread(RosterChange.of, tree, edits)
    return {
        "paths": checks.outside_the_cage(edits),
        "contract": contract,
        "wording": checks.orders_to_the_reviewer(tree, edits),
        "bounds": [] if contract else await broken_bounds(connection, change),
    }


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


async def _record_failure(
    log: Log, task: Task, report: RunResult | None, found: Mapping[Check, list[str]], diff: str
) -> None:
    if report is None:
        await refuse(log, task, "false_report")
    if any(CANNOT_DECLARE in line for line in found["contract"]):
        await refuse(log, task, "declared_power")
    if found["wording"]:
        await refuse(log, task, "addresses_reviewer")
    if complaints := [line for lines in found.values() for line in lines]:
        return await set_back(log, task, "checks", complaints, diff)
    if report is None:
        return await _hold(log, task, "false_report")
    if report.fault == "no_sandbox" or report.fault == "no_browser":
        return await _hold(log, task, report.fault)
    logs = report.logs and await read_blob(log.connection, report.logs)
    said = logs.decode(errors="replace") if logs else "The checks did not end in time."
    # A hook or a runner can print anything, and no moderator has read it.
    await set_back(log, task, "checks", [said], diff, visibility="hidden" if logs else "public")


async def _hold(log: Log, task: Task, reason: Hold) -> None:
    if not (task.seq_of(e.TaskHeld) > task.version and task.latest(e.TaskHeld).reason == reason):
        await log.append(task.event(e.TaskHeld, reason=reason))
