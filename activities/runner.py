"""The runner's work. It holds nothing, and fetches what it needs by digest."""

import json
from dataclasses import dataclass
from functools import partial

from temporalio import activity

from contract import steps
from contract.hooks import HookJob, HookResult
from contract.render import PicturePair, RenderReport
from contract.runs import RunRequest, RunResult
from domains.changes.checking import PatchChecker
from domains.changes.render.gate import Verdict
from domains.roster.hook_calls import NO_MEMORY, HookFaulted, run_hook
from substrate.gate.client import Blobs
from substrate.git.patches import unpacked
from substrate.git.trees import edited
from substrate.runners.runner import Runner


@dataclass(frozen=True)
class RunnerActivities:
    blobs: Blobs
    sandbox: Runner
    patch_checker: PatchChecker

    @activity.defn(name=steps.HOOK.name)
    async def hook(self, job: HookJob) -> HookResult:
        token = activity.info().task_token
        source = (await self.blobs.get(token, job.source)).decode()
        view = json.loads(await self.blobs.get(token, job.view))
        memory = await self.blobs.get(token, job.memory) if job.memory else NO_MEMORY
        try:
            reacted = await run_hook(self.sandbox, source, view, memory)
        except HookFaulted as faulted:
            return HookResult(fault=faulted.fault)
        kept = None if reacted.memory == memory else await self.blobs.put(token, reacted.memory)
        return HookResult(moves_milli=reacted.moves_milli, memory=kept)

    @activity.defn(name=steps.CHECK.name)
    async def check(self, request: RunRequest) -> RunResult:
        token = activity.info().task_token
        base = edited({}, unpacked(await self.blobs.get(token, request.tree)))
        edits = unpacked(await self.blobs.get(token, request.edits))
        run = await self.patch_checker.check(
            request, base, edits, partial(self.blobs.confirm_start, token)
        )
        logs = "\n".join(line for lines in run.complaints.values() for line in lines)
        return RunResult(
            state="failed" if run.fault else "completed",
            base=request.base,
            fault=run.fault,
            patch=await self.blobs.put(token, run.diff.encode()),
            files=run.files,
            results={check: not lines for check, lines in run.complaints.items()},
            logs=await self.blobs.put(token, logs.encode()) if logs else None,
            render=run.drawn and await self._put_rendering(token, run.drawn),
        )

    async def _put_rendering(self, token: bytes, verdict: Verdict) -> str | None:
        before, after = verdict.before, verdict.after
        if after is None:
            return None
        pairs = [
            PicturePair(
                moment=moment,
                before=before and await self.blobs.put(token, before.pictures[moment]),
                after=await self.blobs.put(token, png),
            )
            for moment, png in after.pictures.items()
        ]
        report = RenderReport(
            before=before and before.measures, after=after.measures, pictures=pairs
        )
        return await self.blobs.put(token, report.model_dump_json().encode())
