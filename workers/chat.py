"""The broker's chat gateways, which go on while Temporal is down."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Final

from domains.chat.gateway import Gateway, forget_old_chat
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from workers.loops import Loop, looping
from workers.process import database_url

_RECONNECT_SECONDS: Final = 1
_TIDY_SECONDS: Final = 3600


@asynccontextmanager
async def chatting(settings: Settings, folders: Folders) -> AsyncIterator[None]:
    """With connections of their own, so that a kill does not queue behind model calls."""
    accounts = settings.chat.accounts
    async with Database(database_url(settings), connections=1 + 2 * len(accounts)) as database:

        async def tidy_chat() -> None:
            await forget_old_chat(database)

        gateways = [Gateway(database, account, settings, folders) for account in accounts]
        loops = [Loop(gateway.serve_chat, _RECONNECT_SECONDS) for gateway in gateways]
        async with looping(*loops, *([Loop(tidy_chat, _TIDY_SECONDS)] if accounts else [])):
            yield
