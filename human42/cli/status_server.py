"""`up` answers `human42 status`, on a socket that only the world's own user can open."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress

from human42.cli.owner import Owner
from human42.cli.quick_status import ANSWER_SECONDS, SOCKET_NAME, socket_address
from human42.cli.status import read_report
from human42.stack.address import Address
from substrate.db.database import Database
from substrate.releases.deploys import Deploys
from substrate.releases.store import Releases
from substrate.settings.folders import Folders


@asynccontextmanager
async def answering_status(folders: Folders, address: Address) -> AsyncIterator[None]:
    """Only the holder of the world's lock may call this."""
    async with AsyncExitStack() as stack:
        database = Database(address.owner_database_url, connections=1)
        owner = Owner(folders, address, await stack.enter_async_context(database))
        # Some file systems take no socket. The command is then only slower.
        with suppress(OSError):
            path = stack.enter_context(socket_address(folders))
            server = await asyncio.start_unix_server(lambda _, to: _answer(owner, to), path)
            stack.callback((folders.run / SOCKET_NAME).unlink, missing_ok=True)
            stack.callback(server.close)
            os.chmod(path, 0o600)
        yield


async def _answer(owner: Owner, to: asyncio.StreamWriter) -> None:
    # After any failure the command gets no answer, meets that failure itself, and explains it.
    with closing(to), suppress(Exception):
        if current := Deploys(owner.folders.home).recorded().current:
            releases = Releases(owner.folders.home)
            releases.require_attested(releases.require_installed(current).commit)
        async with asyncio.timeout(ANSWER_SECONDS):
            to.write(json.dumps(await read_report(owner)).encode())
