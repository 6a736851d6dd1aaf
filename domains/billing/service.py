"""What a holder does to an account: deletes it, or revokes one of its keys."""

from sqlalchemy import exists, select

from contract.errors import Conflict, NotFound
from contract.money import credits_of
from contract.text import printable
from domains.billing.erase import erase_account
from domains.privacy.service import remember_on_this_machine
from substrate.settings.folders import Folders
from substrate.store import tombstones
from substrate.store.database import Database
from substrate.store.log import Log
from substrate.store.money.keys import forget_key
from substrate.store.money.tables import api_keys, orders
from substrate.store.redaction import giving_way


async def delete_account(database: Database, folders: Folders, account: str) -> bool:
    """Returns whether a debt, a payment or a ban waits for its holder's next sign-in."""
    tombstone = tombstones.deletion(account)

    async def delete(log: Log) -> bool:
        waiting = exists().where(orders.c.payer == credits_of(account), orders.c.state == "open")
        if await log.connection.scalar(select(waiting)):
            raise Conflict(
                "The account has an order that is not yet delivered.",
                "Delete it once that is delivered or refunded, which takes a day at most.",
            )
        return await erase_account(log, account, tombstone)

    unsettled = await giving_way(database, delete)
    await remember_on_this_machine(database, folders, [tombstone])
    return unsettled


async def revoke_key(database: Database, folders: Folders, account: str, key: str) -> None:
    key = printable(key)
    async with database.transaction() as connection:
        if not await connection.scalar(select(api_keys.c.id).filter_by(account=account, id=key)):
            raise NotFound("You have no such key.", "It may have been revoked already.")
        await forget_key(connection, key)
    await remember_on_this_machine(database, folders, [tombstones.revocation(key)])
