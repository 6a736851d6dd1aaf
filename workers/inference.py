"""The inference process: dials in, and works for its loopback model server. It opens no port."""

import asyncio
import sys
from pathlib import Path

from substrate.gate.client import open_channel
from substrate.gate.identity import Identity
from substrate.gate.model_server import ModelServer
from substrate.gate.puller import JobPuller
from substrate.settings.secret_files import read_key
from workers.process import run_until_stopped
from workers.renewals import across_renewals


async def serve(gate: str, certificate: Path, url: str, slots: int, key_file: str) -> None:
    key = read_key(Path.cwd(), key_file, "--key-file") if key_file else None
    async with (
        open_channel(gate, Identity.read(certificate)) as channel,
        ModelServer(url, key) as server,
        asyncio.TaskGroup() as working,
    ):
        puller = JobPuller(channel, server)
        for _ in range(slots):
            working.create_task(puller.work())


if __name__ == "__main__":
    gate, folder, url, slots, key_file = sys.argv[1:]
    run_until_stopped(
        across_renewals(Path(folder), lambda: serve(gate, Path(folder), url, int(slots), key_file))
    )
