"""`human42 kill`. It reads no configuration and loads no library until the switch is thrown."""

import asyncio
from typing import Final

from contract.errors import NotFound
from human42.cli.output import Output
from substrate.kill_switch import kill_switch_file, set_kill_switch
from substrate.settings.folders import Folders

_MARKS_OF_A_WORLD: Final = ("config.toml", "roster", "secrets", "run", "control")
_LOG_SECONDS: Final = 3


def require_world(folders: Folders) -> None:
    """A mistyped folder must not look like a mind that has been stopped."""
    if not any((folders.home / name).exists() for name in _MARKS_OF_A_WORLD):
        raise NotFound(
            f"There is no world in {folders.home}, so nothing was changed.",
            "Set HUMAN42_HOME to the folder of one.",
        )


async def kill(out: Output) -> None:
    folders = Folders.from_environment()
    require_world(folders)
    set_kill_switch(folders)
    out.say(f"The mind in {folders.home} is stopped: no model call or runner job will start.")
    logged = await _log_it(folders)
    if not logged:
        out.say("The log cannot be reached just now, and will be told when it can.")
    out.suggest("Let it carry on with:", "resume")
    out.done(
        {"killed": True, "logged": logged, "switch": str(kill_switch_file(folders))}, ["resume"]
    )


async def _log_it(folders: Folders) -> bool:
    from domains.world.pause_guard import LEASE_SECONDS
    from domains.world.service import record_switch
    from human42.cli.owner import as_owner
    from substrate.db.log import appending

    async def log_it() -> None:
        async with as_owner() as owner, appending(owner.database) as log:
            await record_switch(log, folders)
        await asyncio.sleep(LEASE_SECONDS)

    # However this fails, the mind is stopped, and a watchdog logs that later.
    logging = asyncio.create_task(log_it())
    await asyncio.wait([logging], timeout=_LOG_SECONDS)
    return logging.done() and logging.exception() is None
