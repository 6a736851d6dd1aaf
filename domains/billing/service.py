"""What a holder does to an account: deletes it, or revokes one of its keys."""

from sqlalchemy import exists, select

from contract.errors import Conflict, NotFound
from contract.money import credits_of
from contract.text import printable
from domains.billing.erase import erase_account
from domains.billing.keys import forget_key
from domains.billing.tables import api_keys, orders
from domains.privacy import tombstones
from domains.privacy.redaction import retrying_on_lock
from domains.privacy.service import remember_on_this_machine
from substrate.db.database import Database
from substrate.db.log import Log
from substrate.settings.folders import Folders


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

    unsettled = await retrying_on_lock(database, delete)
    await remember_on_this_machine(database, folders, [tombstone])
    return unsettled


async def revoke_key(database: Database, folders: Folders, account: str, key: str) -> None:
    key = printable(key)
    async with database.transaction() as connection:
        if not await connection.scalar(select(api_keys.c.id).filter_by(account=account, id=key)):
            raise NotFound("You have no such key.", "It may have been revoked already.")
        await forget_key(connection, key)
    await remember_on_this_machine(database, folders, [tombstones.revocation(key)])
