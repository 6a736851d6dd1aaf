"""`human42 doctor`."""

from collections.abc import AsyncIterator, Iterator
from typing import Final

from rich.text import Text

from contract.errors import Human42Error, Unavailable
from human42.cli.checks.chat import check_gateways
from human42.cli.checks.payments import check_polling, check_stripe
from human42.cli.checks.relays import check_relays
from human42.cli.checks.running import check_outside, check_world
from human42.cli.checks.setup import check_machine, check_settings, secrets_at_hand
from human42.cli.layout import Entry
from human42.cli.output import Output
from human42.cli.owner import Owner, as_owner
from human42.cli.repositories import check_repositories, check_rounds
from human42.cli.sources import check_connections, check_polls
from human42.stack.address import NotRunning
from human42.stack.one_off_workers import run_check
from substrate.gate.authority import Authority
from substrate.settings.folders import Folders
from substrate.settings.loading import load_settings
from substrate.settings.schema import Settings
from substrate.settings.secret_files import require_provider_keys
from workers.findings import Check, failed, note

_STYLE: Final = {"ok": "green", "note": "yellow", "failed": "bold red"}


async def doctor(out: Output) -> None:
    checks = []
    async for check in doctor_checks(Folders.from_environment()):
        checks.append(check)
        out.say(Entry(check.name, Text(f"{check.result:<7}", _STYLE[check.result]), check.message))
    result = {"checks": [check.wire() for check in checks]}
    if failures := [check for check in checks if check.result == "failed"]:
        names = ", ".join(dict.fromkeys(check.name for check in failures))
        out.fail(Unavailable(f"These checks failed: {names}.", failures[0].message), result)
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
        yield failed("config", str(error))
    else:
        for checks in _of_the_setup(settings, folders):
            async for check in checks:
                yield check
    try:
        async with as_owner() as owner:
            for checks in _of_the_running_world(settings, owner):
                async for check in checks:
                    yield check
    except NotRunning as error:
        yield note("world", str(error))
    except Human42Error as error:
        yield failed("world", f"{error.cause} See {folders.logs}.")


def _of_the_setup(settings: Settings, folders: Folders) -> Iterator[AsyncIterator[Check]]:
    at_hand = secrets_at_hand(folders)
    yield check_settings(settings, folders)
    yield check_stripe(settings, folders, at_hand)
    yield check_connections(settings.sources, folders.home, at_hand)
    if settings.chat.accounts and "broker" in at_hand:
        yield run_check("chat_check", settings, folders)
    if settings.repositories and "broker" in at_hand:
        yield check_repositories(settings, folders)


def _of_the_running_world(read: Settings | None, owner: Owner) -> Iterator[AsyncIterator[Check]]:
    settings, database = read or Settings(), owner.database
    yield check_world(owner)
    yield check_outside(settings, database)
    if settings.stripe:
        yield check_polling(settings.stripe, database)
    yield check_relays(Authority(owner.folders.certs), database, owner.address.url)
    if read:
        yield check_polls(settings.sources, database)
    yield check_rounds(settings, database)
    yield check_gateways(settings, database)
