"""Picks an account's adapter."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from importlib import import_module
from pathlib import Path

from substrate.chat.adapter import Adapter
from substrate.chat.requirements import LIBRARIES
from substrate.extras import require_extra
from substrate.settings.chat import Account

Connect = Callable[[Account, Path], AbstractAsyncContextManager[Adapter]]


@asynccontextmanager
async def connected(account: Account, home: Path) -> AsyncIterator[Adapter]:
    """Each platform has a module of its name, with a `connect`. The tokens are read each time."""
    require_extra(account.platform, LIBRARIES[account.platform])
    # Its lines quote messages, and addresses with a token in them.
    library_log = logging.getLogger(LIBRARIES[account.platform])
    library_log.propagate, library_log.handlers = False, [logging.NullHandler()]
    module = await asyncio.to_thread(import_module, f"substrate.chat.{account.platform}")
    connect: Connect = module.connect
    async with connect(account, home) as adapter:
        yield adapter
