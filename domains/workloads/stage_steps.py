"""The engine's step on one stage: begins it, gives it its next job, or takes in a job's result."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any, Final

from contract.runs import JobRequest, RunLimits
from contract.steps import RUNNER_QUEUE
from contract.text import Untrusted
from contract.wording import workload_wording as wording
from contract.workload_steps import StageMove, StageNews
from contract.workloads import OPEN_STATES
from domains.workloads import jobs
from domains.workloads.implementer import result_room_chars
from domains.workloads.jobs import Ran, Script
from domains.workloads.queries import verification_log
from domains.workloads.service import listing
from domains.workloads.stage import Stage, StageFailed, fail_stage, read_stage
from domains.workloads.workspace import Workspaces
from domains.world.queries import list_incidents, read_parameters
from substrate.archives import archive_of
from substrate.db.database import Database
from substrate.db.job_blobs import forget_parts, parts_of, put_parts
from substrate.db.log import now
from substrate.git.bare_copy import TooManyChanges
from substrate.git.commands import GitFailed
from substrate.settings.workloads import Workloads

# A job starts on a clean copy, so one whose runner was lost can be run again.
LOSSES_MAX: Final = 5
VERIFICATIONS_MAX: Final = 3


@dataclass(frozen=True, repr=False)
class _Change:
    """What a step does to a stage's row, and the job that follows from it."""

    facts: dict[str, Any] = field(default_factory=dict)
    script: Script | None = None
    # The commit that a completed stage ended on.
    end: str | None = None


@dataclass(frozen=True)
class StageSteps:
    database: Database
    rules: Workloads
    workspaces: Workspaces

    async def advance(self, news: StageNews) -> StageMove:
        """Done again, it gives the same move."""
        while stage := await read_stage(self.database, news):
            try:
                moved = await self._apply(stage, await self._change(stage, news))
            except StageFailed as failed:
                moved = await self._apply(stage, _Change(failed.facts))
            except TooManyChanges:
                moved = await self._apply(
                    stage, _Change(StageFailed(wording.TOO_MANY_CHANGES).facts)
                )
            except GitFailed as failed:
                refused = StageFailed(f"Git could not take in the changes: {failed.said[:300]}")
                moved = await self._apply(stage, _Change(refused.facts))
            if moved:
                stops = moved.kind == "decide" and moved.row.state == "failed"
                return StageMove(state=moved.row.state, job=moved.row.job, stops_plan=stops)
        return StageMove(state="cancelled")

    async def give_up(self, news: StageNews) -> StageMove:
        await fail_stage(self.database, news, wording.FAULT)
        return StageMove(state="failed")

    async def _change(self, stage: Stage, news: StageNews) -> _Change | None:
        row = stage.row
        if row.state not in OPEN_STATES or (row.job and row.job["name"] != news.job):
            return None
        if row.job:
            async with self.database.autocommit() as connection:
                ran = await jobs.read_answer(
                    connection, JobRequest.model_validate(row.job), news.said
                )
            return await self._conclude(stage, ran)
        if row.state == "pending":
            begun = await self._begin(stage)
            return replace(begun, facts={"state": "running", "started_at": now()} | begun.facts)
        return await self._act(stage) if stage.has_action_to_run else None

    async def _begin(self, stage: Stage) -> _Change:
        if stage.workload.base is None:
            return _Change()
        space = self.workspaces.of(stage)
        start = await space.start_of(stage.row.number)
        if stage.kind == "run":
            return _Change(script=await self._script(stage))
        if stage.kind == "implement":
            files = await asyncio.to_thread(space.copy.files, start)
            return _Change({"briefing": listing(files).unquoted})
        if stage.kind != "verify":
            diff = await asyncio.to_thread(space.copy.patch, space.base, start, for_reading=True)
            return _Change({"briefing": diff.decode(errors="replace").replace("\0", "")})
        whole = {
            "patch": await self._earlier_patch(stage),
            "files": await asyncio.to_thread(space.copy.touched, space.base, start),
        }
        if stage.plan.verify:
            return _Change(whole, await self._script(stage))
        return _Change(whole | {"state": "completed"})

    async def _act(self, stage: Stage) -> _Change:
        if stage.turns[-1].action == "finish":
            if not stage.row.patch:
                raise StageFailed(wording.NO_CHANGE)
            if not stage.plan.verify:
                return await self._finish(stage, "There is nothing to verify.")
        return _Change(script=await self._script(stage))

    async def _script(self, stage: Stage) -> Script:
        limits: RunLimits = jobs.limits_of(self.rules, stage.workload.seconds)
        if stage.planned and stage.kind == "run":
            return jobs.changing(stage.planned.text, limits)
        if stage.kind == "verify" or stage.turns[-1].action == "finish":
            return jobs.verifying(stage.plan.verify, limits)
        async with self.database.autocommit() as connection:
            room = result_room_chars((await read_parameters(connection)).models)
        return jobs.acting(stage.turns[-1], limits, room)

    async def _conclude(self, stage: Stage, ran: Ran | None) -> _Change:
        if ran is None:
            return await self._run_again(stage)
        told = {"log": ran.log, "status": ran.status}
        if stage.kind == "implement":
            return await self._tell_implementer(stage, ran)
        if stage.kind == "run":
            if ran.failure or ran.patch is None:
                raise StageFailed(ran.failure or wording.UNCOLLECTED, patch=ran.patch, **told)
            return await self._complete(stage, ran.patch, told)
        if (results := ran.verifications(stage.plan.verify)) is None:
            raise StageFailed(f"{wording.NO_RESULTS} {ran.failure or ''}".strip(), **told)
        verified = {"verifications": [each.wire() for each in results]}
        if failed := sum(not each.passed for each in results):
            raise StageFailed(wording.unverified(failed, len(results)), **verified)
        return _Change(verified | {"state": "completed"})

    async def _run_again(self, stage: Stage) -> _Change:
        async with self.database.autocommit() as connection:
            held = (await list_incidents(connection, stage.row.moved_at or now(), now())).incidents
        # A job that the owner stopped was not lost.
        losses = stage.row.losses + (not any(each.holds(RUNNER_QUEUE) for each in held))
        if losses >= LOSSES_MAX:
            raise StageFailed(wording.LOST)
        return _Change({"losses": losses}, await self._script(stage))

    async def _tell_implementer(self, stage: Stage, ran: Ran) -> _Change:
        is_its_own = stage.turns[-1].action in ("run", "finish")
        # If it cannot even read a file, no other action would fare better.
        if ran.fault == "no_sandbox" or (ran.patch is None and not is_its_own):
            raise StageFailed(ran.failure or wording.UNCOLLECTED, **_answered(stage, ran.log))
        told = "\n".join(filter(None, [ran.log.rstrip(), ran.failure])) or "It printed nothing."
        if stage.turns[-1].action != "finish":
            if ran.patch is None:
                return _Change(_answered(stage, f"{told}\nWhatever it changed was undone."))
            return _Change(_answered(stage, told) | {"patch": ran.patch})
        results = ran.verifications(stage.plan.verify)
        if results and all(each.passed for each in results):
            return await self._finish(stage, "The verification passed.")
        failed = [each for each in results or () if not each.passed]
        told = f"The verification failed.\n{verification_log(failed) or told}"
        # A later stage may be what mends it, so the verification of the whole plan decides.
        if sum(turn.action == "finish" for turn in stage.turns) >= VERIFICATIONS_MAX:
            return await self._finish(stage, told)
        return _Change(_answered(stage, told))

    async def _finish(self, stage: Stage, result: str) -> _Change:
        facts = _answered(stage, result) | {"log": stage.turns[-1].text.unquoted}
        return await self._complete(stage, stage.row.patch or b"", facts)

    async def _complete(self, stage: Stage, patch: bytes, facts: dict[str, Any]) -> _Change:
        end, files = await self.workspaces.of(stage).end_of(stage.row.number, patch)
        return _Change(facts | {"state": "completed", "patch": patch, "files": files}, end=end)

    async def _apply(self, stage: Stage, change: _Change | None) -> Stage | None:
        """None if the stage has moved since it was read."""
        if change is None:
            return stage
        workload, row, job = stage.workload, stage.row, None
        parts = await self._parts(stage, change.script) if change.script else []
        async with self.database.transaction() as connection:
            if change.script:
                name = f"{workload.id}-{row.number + 1}-{row.version}"
                job = JobRequest(
                    workload=workload.id,
                    name=name,
                    repository=workload.archive,
                    files=await put_parts(connection, workload.id, name, parts),
                    limits=change.script.limits,
                    network=workload.network,
                ).wire()
            if (saved := await stage.save(connection, job=job, **change.facts)) is None:
                return None
            if row.job:
                await forget_parts(connection, job=row.job["name"])
        if change.end:
            self.workspaces.of(stage).completed(row.number, change.end)
        return replace(stage, row=saved)

    async def _parts(self, stage: Stage, script: Script) -> list[bytes]:
        async with self.database.autocommit() as connection:
            outputs = await stage.outputs(connection)
        files = script.files | {f"outputs/{name}": log.encode() for name, log in outputs.items()}
        files |= {
            "base": f"{stage.workload.base}\n".encode(),
            "earlier.patch": await self._earlier_patch(stage),
            "own.patch": (stage.kind == "implement" and stage.row.patch) or b"",
        }
        return parts_of(archive_of(files))

    async def _earlier_patch(self, stage: Stage) -> bytes:
        space = self.workspaces.of(stage)
        start = await space.start_of(stage.row.number)
        return await asyncio.to_thread(space.copy.patch, space.base, start)


def _answered(stage: Stage, result: str) -> dict[str, Any]:
    last = stage.turns[-1].model_copy(update={"result": Untrusted(result)})
    return {"turns": [*stage.row.turns[:-1], last.wire()]}
