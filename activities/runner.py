"""The runner's work. It holds nothing, and fetches what it needs by digest."""

import json
from dataclasses import dataclass
from functools import partial

from temporalio import activity

from contract import steps
from contract.hooks import HookJob, HookResult
from contract.runs import RunRequest, RunResult
from domains.changes.checking import PatchChecker, Run
from substrate.gate.client import Blobs
from substrate.git.patches import unpacked
from substrate.git.trees import edited
from substrate.runners.hooks import NO_MEMORY, HookFaulted, HookSandbox


@dataclass(frozen=True)
class RunnerActivities:
    blobs: Blobs
    sandbox: HookSandbox
    patch_checker: PatchChecker

    @activity.defn(name=steps.HOOK.name)
    async def hook(self, job: HookJob) -> HookResult:
        token = activity.info().task_token
        source = (await self.blobs.get(token, job.source)).decode()
        view = json.loads(await self.blobs.get(token, job.view))
        memory = await self.blobs.get(token, job.memory) if job.memory else NO_MEMORY
        try:
            reacted = await self.sandbox.run(source, view, memory)
        except HookFaulted as faulted:
            return HookResult(fault=faulted.fault)
        kept = None if reacted.memory == memory else await self.blobs.put(token, reacted.memory)
        return HookResult(moves_milli=reacted.moves_milli, memory=kept)

    @activity.defn(name=steps.CHECK.name)
    async def check(self, request: RunRequest) -> RunResult:
        token, run = activity.info().task_token, Run(request)
        base = edited({}, unpacked(await self.blobs.get(token, request.tree)))
        edits = unpacked(await self.blobs.get(token, request.edits))
        await self.patch_checker.carry_out(run, base, edits, partial(self.blobs.ask_leave, token))
        logs = "\n".join(line for lines in run.complaints.values() for line in lines)
        return RunResult(
            state=run.state,
            base=request.base,
            fault=run.fault,
            patch=await self.blobs.put(token, run.patch.encode()),
            files=run.files,
            results={check: not lines for check, lines in run.complaints.items()},
            logs=await self.blobs.put(token, logs.encode()) if logs else None,
        )
