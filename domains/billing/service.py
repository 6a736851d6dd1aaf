"""What a holder does to an account: deletes it, or revokes one of its keys."""

from functools import partial

from sqlalchemy import exists, select

from contract.errors import Conflict, NotFound
from contract.money import credits_of
from contract.text import printable
from domains.billing.erase import erase_account, private_subjects
from domains.billing.keys import forget_key
from domains.billing.tables import api_keys, orders
from domains.privacy import tombstones
from domains.privacy.redaction import redact_in, retrying_on_lock
from domains.privacy.service import remember_on_this_machine
from substrate.db.database import Database
from substrate.db.log import Log
from substrate.settings.folders import Folders


async def delete_account(database: Database, folders: Folders, account: str) -> bool:
    """Returns whether a debt, a payment or a ban waits for its holder's next sign-in."""
    tombstone = tombstones.deletion(account)

    async def require_no_open_order(log: Log) -> None:
        waiting = exists().where(orders.c.payer == credits_of(account), orders.c.state == "open")
        if await log.connection.scalar(select(waiting)):
            raise Conflict(
                "The account has an order that is not yet delivered.",
                "Delete it once that is delivered or refunded, which takes a day at most.",
            )

    async def redact(subject: str, log: Log) -> None:
        await require_no_open_order(log)
        await redact_in(log, subject, with_daydreams=False)

    async def delete(log: Log) -> bool:
        await require_no_open_order(log)
        return await erase_account(log, account, tombstone)

    async with database.autocommit() as connection:
        subjects = await private_subjects(connection, account)
    # One at a time, or a large account would hold the log's lock, and so the world, for minutes.
    for subject in subjects:
        await retrying_on_lock(database, partial(redact, subject))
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
