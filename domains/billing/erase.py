"""What is kept about an account, and how it goes."""

from sqlalchemy import exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.events import AsideRedacted
from contract.money import credits_of
from domains.billing.accounts import read_balance_micros
from domains.billing.booking import IS_RETURNED
from domains.billing.keys import forget_key
from domains.billing.tables import (
    account_senders,
    account_sessions,
    account_thoughts,
    accounts,
    api_keys,
    checkouts,
    orders,
)
from domains.decisions.tables import questions
from domains.privacy.redaction import redact_in
from domains.privacy.tombstones import add_tombstone
from domains.thoughts.bans import in_force
from domains.thoughts.tables import bans, receipts, thoughts
from substrate.db.log import Log, happened
from substrate.db.tables import texts


async def erase_account(log: Log, account: str, tombstone: str) -> bool:
    """Its entries stay in the ledger. Returns whether its id still leads to its holder.

    That is so while it has a debt, a payment on its way or a ban, which a sign-in finds again.
    """
    connection = log.connection
    await _erase_words(log, account)
    for key in (await connection.scalars(select(api_keys.c.id).filter_by(account=account))).all():
        await forget_key(connection, key)
    for table in (account_sessions, account_thoughts):
        await connection.execute(table.delete().filter_by(account=account))
    browsers, banned = account_senders.c, select(bans.c.sender).where(in_force())
    await connection.execute(
        account_senders.delete().where(browsers.account == account, browsers.sender.not_in(banned))
    )
    await add_tombstone(connection, tombstone)
    awaited = select(checkouts.c.state).where(
        checkouts.c.account == account,
        checkouts.c.state.in_(("pending", "set_aside")),
        ~IS_RETURNED,
    )
    unsettled = select(awaited.exists() | exists().where(browsers.account == account))
    if await connection.scalar(unsettled) or await read_balance_micros(connection, account) < 0:
        return True
    await connection.execute(checkouts.update().filter_by(account=account).values(account=None))
    await connection.execute(accounts.delete().filter_by(id=account))
    return False


async def private_subjects(connection: AsyncConnection, account: str) -> list[str]:
    """Its decisions, and those of its thoughts that were never published."""
    public = exists().where(texts.c.id == thoughts.c.text_id, texts.c.visibility == "public")
    sent = select(account_thoughts.c.thought).filter_by(account=account)
    browsers = select(account_senders.c.sender).filter_by(account=account)
    # One that someone else has sent too is theirs as well, and stays.
    shared = select(receipts.c.thought).where(
        receipts.c.thought == thoughts.c.id, receipts.c.sender.not_in(browsers)
    )
    unpublished = select(thoughts.c.id).where(thoughts.c.id.in_(sent), ~public, ~shared.exists())
    asked = select(questions.c.decision).where(questions.c.asker == account)
    return sorted(await connection.scalars(unpublished.union(asked)))


async def _erase_words(log: Log, account: str) -> None:
    connection = log.connection
    for subject in await private_subjects(connection, account):
        await redact_in(log, subject, with_daydreams=False)
    unheard = select(orders.c.id).filter_by(payer=credits_of(account), item="remark", tick=None)
    for order in sorted(await connection.scalars(unheard)):
        if not await happened(connection, key := f"redaction/{order}"):
            await log.append(AsideRedacted(order=order), key=key)
            await connection.execute(select(func.erase_aside(order)))
