"""A broker that lives for one command: it tries each chat account, and prints the result."""

import asyncio
from typing import Final

from contract.errors import Human42Error
from substrate.chat.connecting import connected
from substrate.chat.failures import unreachable
from substrate.settings.chat import Account
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from workers.findings import failed, ok, tell_doctor
from workers.process import run_process

_PATIENCE_SECONDS: Final = 60


async def serve(settings: Settings, folders: Folders) -> None:
    checks = [check_account(account, folders) for account in settings.chat.accounts]
    for account, found in zip(settings.chat.accounts, await asyncio.gather(*checks), strict=True):
        for passed, message in found:
            tell_doctor((ok if passed else failed)(account.platform, message))


async def check_account(account: Account, folders: Folders) -> list[tuple[bool, str]]:
    found = []
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS), connected(account, folders.home) as bot:
            await bot.check_listening()
            found.append((True, f"signed in as {bot.name}"))
            for room in account.rooms:
                try:
                    await bot.check_room(room)
                except Human42Error as error:
                    found.append((False, f"{room}: {error}"))
    except Human42Error as error:
        found.append((False, str(error)))
    except TimeoutError:
        found.append((False, str(unreachable(account.platform))))
    return found


if __name__ == "__main__":
    run_process(serve)
