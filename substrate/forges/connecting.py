"""Reads a forge's token and opens the way to it, which only the broker's process may do."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from substrate.forges.api import Api, Pace
from substrate.forges.forge import Forge
from substrate.forges.kinds import FORGES
from substrate.forges.remote import Remote
from substrate.settings.forges import ForgeAccess
from substrate.settings.secret_files import read_key


@asynccontextmanager
async def connect(access: ForgeAccess, home: Path, pace: Pace) -> AsyncIterator[Forge]:
    """The token is read each time, so that a new one needs no restart."""
    kind, token = FORGES[access.kind], read_key(home, access.token_file, access.token_setting)
    async with aclosing(Api(kind.NAME, kind.headers(access.api_url), access, token, pace)) as api:
        yield kind(api, Remote(kind.NAME, access, token))
