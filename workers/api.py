"""The api process: the public side, on a database role that can read nothing hidden."""

import resource
import socket
from contextlib import suppress
from typing import Final

from api.app import make_app
from api.live.feed import DIFF_SECONDS
from api.server import make_server
from api.world import World
from domains.thoughts.visitors import forget_old_addresses
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from workers.gauges import gauge_loops
from workers.loops import Loop, looping
from workers.process import database_url, run_process

_PURGE_SECONDS: Final = 3600
_OPEN_FILES: Final = 65_536


async def serve(settings: Settings, folders: Folders) -> None:
    allow_many_sockets()
    async with (
        Database(database_url(settings), connections=8) as database,
        Database(settings.owner_database_url or database_url(settings), connections=4) as owners,
    ):

        async def purge_addresses() -> None:
            async with database.transaction() as connection:
                await forget_old_addresses(connection)

        world = World.of(database, owners, settings, folders)
        async with looping(
            Loop(world.feed.keep_up, DIFF_SECONDS),
            Loop(purge_addresses, _PURGE_SECONDS),
            *gauge_loops(world),
        ):
            at = settings.observatory
            listener = listen(at.host, at.port, shared=at.processes > 1)
            server = make_server(make_app(world), timeout_graceful_shutdown=settings.drain_seconds)
            await server.serve([listener])


def allow_many_sockets() -> None:
    """The usual limit of 1,024 open files would turn the thousandth observer away."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def listen(host: str, port: int, *, shared: bool = False) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, reuse_port=shared)


if __name__ == "__main__":
    run_process(serve)
