"""The runner process: runs what the mind wrote. It holds its certificate, and nothing else."""

import sys
from pathlib import Path

from temporalio.client import TLSConfig

from activities.jobs import JobActivities
from activities.runner import RunnerActivities
from contract.steps import RUNNER_QUEUE
from domains.changes.checking import PatchChecker
from substrate.gate.client import Blobs, open_channel
from substrate.gate.identity import GATE_NAME, Identity
from substrate.runners.bubblewrap import Bubblewrap
from substrate.runners.choosing import chosen_runner
from substrate.runners.interpreter import Interpreter
from substrate.settings.runner import RunnerSettings
from workers.blob_interceptor import BlobInterceptor
from workers.process import run_until_stopped
from workers.renewals import across_renewals
from workers.temporal import GATE_KEEPALIVE, connect_when_up, make_worker


async def serve(gate: str, certificate: Path, settings: RunnerSettings, folder: Path) -> None:
    identity = Identity.read(certificate)
    # A patch's checks need this Python and our packages, which only bubblewrap shows.
    local = Bubblewrap(folder / "trees", settings.toolchains)
    isolated = chosen_runner(settings, local, folder, identity.authority.decode())
    await local.remove_abandoned()
    # A cluster may be slow to answer, and hooks must not wait for that. The janitor comes later.
    if settings.isolation == "microvm":
        await isolated.remove_abandoned()
    tls = TLSConfig(
        server_root_ca_cert=identity.authority,
        domain=GATE_NAME,
        client_cert=identity.pem,
        client_private_key=identity.pem,
    )
    # The gate fills in the real namespace.
    client = await connect_when_up(gate, "default", tls, GATE_KEEPALIVE)
    async with open_channel(gate, identity) as channel, Interpreter() as sandbox:
        blobs = Blobs(channel)
        running = RunnerActivities(blobs, sandbox, PatchChecker(local, settings.browser))
        jobs = JobActivities(blobs, isolated, settings.isolation)
        activities = (running.hook, running.check, jobs.run_job, jobs.tend_sandboxes)
        await make_worker(client, RUNNER_QUEUE, activities, guards=[BlobInterceptor(blobs)]).run()


def main(gate: str, certificate: str, settings: str) -> None:
    """It treats the folder that it is started in as its own."""
    given = gate, Path(certificate), RunnerSettings.model_validate_json(settings), Path.cwd()
    run_until_stopped(across_renewals(Path(certificate), lambda: serve(*given)))


if __name__ == "__main__":
    main(*sys.argv[1:])
