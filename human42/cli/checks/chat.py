"""What `doctor` checks of each chat account."""

from collections.abc import AsyncIterator

from contract.figures import moment
from domains.chat.connections import read_connection, recent_refusals
from human42.cli.checks.check import Check
from human42.stack.one_off_workers import run_check
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings


async def check_accounts(settings: Settings, folders: Folders) -> AsyncIterator[Check]:
    """Needs no running world. The tokens are read by a broker that lives for just this."""
    async for line in run_check("chat_check", settings, folders):
        yield Check.model_validate_json(line)


async def check_gateways(settings: Settings, database: Database) -> AsyncIterator[Check]:
    for name in (account.platform for account in settings.chat.accounts):
        async with database.autocommit() as connection:
            gateway = await read_connection(connection, name)
            refusals = await recent_refusals(connection, name)
        if gateway and gateway.failure:
            yield Check(name=name, result="failed", message=gateway.failure)
        elif gateway and gateway.state == "listening":
            yield Check(name=name, result="ok", message=f"listening since {moment(gateway.at)}")
        else:
            yield Check(name=name, result="note", message="The broker has not connected yet.")
        for refusal in refusals:
            yield Check(name=name, result="note", message=f"An answer was not posted. {refusal}")
