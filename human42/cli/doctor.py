"""`human42 doctor`."""

from collections.abc import AsyncIterator
from typing import Final

from rich.text import Text

from contract.errors import Human42Error, Unavailable
from human42.cli.checks.chat import check_accounts, check_gateways
from human42.cli.checks.check import Check
from human42.cli.checks.relays import check_relays
from human42.cli.checks.running import check_outside, check_world
from human42.cli.checks.setup import check_machine, check_settings, secrets_at_hand
from human42.cli.layout import Entry
from human42.cli.output import Output
from human42.cli.owner import as_owner
from human42.cli.payments import check_stripe
from human42.cli.repositories import check_repositories, check_rounds
from human42.cli.sources import check_connections, check_polls
from human42.stack.address import NotRunning
from substrate.gate.authority import Authority
from substrate.settings.folders import Folders
from substrate.settings.loading import load_settings
from substrate.settings.schema import Settings
from substrate.settings.secret_files import require_provider_keys

_STYLE: Final = {"ok": "green", "note": "yellow", "failed": "bold red"}


async def doctor(out: Output) -> None:
    checks = []
    async for check in doctor_checks(Folders.from_environment()):
        checks.append(check)
        out.say(Entry(check.name, Text(f"{check.result:<7}", _STYLE[check.result]), check.message))
    result = {"checks": [check.wire() for check in checks]}
    if failed := [check for check in checks if check.result == "failed"]:
        names = ", ".join(dict.fromkeys(check.name for check in failed))
        out.fail(Unavailable(f"These checks failed: {names}.", failed[0].message), result)
    stopped = any(check.name == "world" and check.result == "note" for check in checks)
    out.done(result, ["up" if stopped else "status"])


async def doctor_checks(folders: Folders) -> AsyncIterator[Check]:
    for check in check_machine(folders):
        yield check
    settings = None
    try:
        settings = load_settings(folders.config)
        if "broker" in secrets_at_hand(folders):
            require_provider_keys(settings, folders.home)
    except Human42Error as error:
        yield Check(name="config", result="failed", message=str(error))
    else:
        async for check in check_settings(settings, folders):
            yield check
        for result, message in await check_stripe(settings, folders, secrets_at_hand(folders)):
            yield Check(name="stripe", result=result, message=message)
        for check in await check_connections(
            settings.sources, folders.home, secrets_at_hand(folders)
        ):
            yield check
        if settings.chat.accounts and "broker" in secrets_at_hand(folders):
            async for check in check_accounts(settings, folders):
                yield check
        if settings.repositories and "broker" in secrets_at_hand(folders):
            async for check in check_repositories(settings, folders):
                yield check
    try:
        async with as_owner() as owner:
            async for check in check_world(owner):
                yield check
            async for check in check_outside(settings or Settings(), owner.database):
                yield check
            authority = Authority(folders.certs)
            async for check in check_relays(authority, owner.database, owner.address.url):
                yield check
            for check in await check_polls(settings.sources, owner.database) if settings else ():
                yield check
            for check in await check_rounds(settings or Settings(), owner.database):
                yield check
            async for check in check_gateways(settings or Settings(), owner.database):
                yield check
    except NotRunning as error:
        yield Check(name="world", result="note", message=str(error))
    except Human42Error as error:
        yield Check(name="world", result="failed", message=f"{error.cause} See {folders.logs}.")
