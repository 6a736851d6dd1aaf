"""The runner's work for workloads. It fetches what it needs by digest, and keeps it in memory."""

import asyncio

from temporalio import activity

from contract import workload_steps as steps
from contract.runs import Isolation, JobRequest, JobResult, SandboxOrder, SandboxReport
from domains.workloads.sandboxes import tend
from substrate.archives import files_in
from substrate.gate.client import Blobs
from substrate.runners.runner import TREE, Job, ProgramRunner


class JobActivities:
    def __init__(self, blobs: Blobs, runner: ProgramRunner, isolation: Isolation) -> None:
        self._blobs = blobs
        self._runner = runner
        self._isolation = isolation
        # The latest repository, which a workload's next job most likely needs too.
        self._repository: dict[tuple[str, ...], dict[str, bytes]] = {}
        self._fetching = asyncio.Lock()

    @activity.defn(name=steps.RUN_JOB.name)
    async def run_job(self, request: JobRequest) -> JobResult:
        token = activity.info().task_token
        files = files_in(await self._blobs.get_parts(token, request.files))
        files |= await self._repository_of(request, token)
        command = ("sh", f"{TREE}/job.sh")
        ran = await self._runner.run(
            Job(command, files, limits=request.limits, name=request.name, network=request.network)
        )
        return JobResult(
            fault=ran.fault,
            status=ran.status,
            output=await self._blobs.put_parts(token, ran.output.encode()),
            artifact=await self._blobs.put_parts(token, ran.artifact),
        )

    @activity.defn(name=steps.TEND_SANDBOXES.name)
    async def tend_sandboxes(self, order: SandboxOrder) -> SandboxReport:
        if order.act == "cleanup":
            self._repository = {}
        return await tend(self._runner, self._isolation, order)

    async def _repository_of(self, request: JobRequest, token: bytes) -> dict[str, bytes]:
        async with self._fetching:
            if (files := self._repository.get(request.repository)) is None:
                files = files_in(await self._blobs.get_parts(token, request.repository))
                self._repository = {request.repository: files}
            return files
