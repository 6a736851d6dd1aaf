"""What `doctor` checks of each chat account."""

from collections.abc import AsyncIterator

from contract.figures import moment
from domains.chat.connections import read_connection, recent_refusals
from substrate.db.database import Database
from substrate.settings.schema import Settings
from workers.findings import Check, failed, note, ok


async def check_gateways(settings: Settings, database: Database) -> AsyncIterator[Check]:
    for name in (account.platform for account in settings.chat.accounts):
        async with database.autocommit() as connection:
            gateway = await read_connection(connection, name)
            refusals = await recent_refusals(connection, name)
        if gateway and gateway.failure:
            yield failed(name, gateway.failure)
        elif gateway and gateway.state == "listening":
            yield ok(name, f"listening since {moment(gateway.at)}")
        else:
            yield note(name, "The broker has not connected yet.")
        for refusal in refusals:
            yield note(name, f"An answer was not posted. {refusal}")
