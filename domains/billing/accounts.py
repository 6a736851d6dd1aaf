"""Visitors' accounts and their sessions. Of a person, only a digest is kept."""

import json
import secrets
from datetime import timedelta
from typing import Final

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import sha256_hex
from contract.money import credits_of
from domains.billing.tables import (
    account_senders,
    account_sessions,
    account_thoughts,
    accounts,
    balances,
)
from substrate.db.log import now
from substrate.db.texts import new_id

SESSION_LIFE: Final = timedelta(days=14)


def digest_of(secret: str) -> str:
    return sha256_hex(secret.encode(errors="replace"))


async def sign_in(connection: AsyncConnection, issuer: str, subject: str) -> str:
    """Returns a new session's secret. A first sign-in opens the account."""
    identity = digest_of(json.dumps([issuer, subject]))
    opening = insert(accounts).values(id=new_id(), identity=identity, reference=new_id(32))
    await connection.execute(opening.on_conflict_do_nothing(index_elements=["identity"]))
    account = await connection.scalar(select(accounts.c.id).filter_by(identity=identity))
    sessions, secret = account_sessions, secrets.token_urlsafe(32)
    await connection.execute(sessions.delete().where(sessions.c.expires_at < now()))
    await connection.execute(
        sessions.insert().values(
            digest=digest_of(secret), account=account, expires_at=now() + SESSION_LIFE
        )
    )
    return secret


async def account_of_session(connection: AsyncConnection, secret: str) -> str | None:
    sessions = account_sessions
    valid = sessions.c.digest == digest_of(secret), sessions.c.expires_at > now()
    found = await connection.execute(select(sessions.c.account).where(*valid))
    return found.scalar_one_or_none()


async def sign_out(connection: AsyncConnection, secret: str) -> None:
    await connection.execute(account_sessions.delete().filter_by(digest=digest_of(secret)))


async def reference_of(connection: AsyncConnection, account: str) -> str | None:
    """None once the account has been deleted."""
    found = await connection.execute(select(accounts.c.reference).filter_by(id=account))
    return found.scalar_one_or_none()


async def read_balance_micros(connection: AsyncConnection, account: str) -> int:
    balance = select(balances.c.micros).filter_by(name=credits_of(account))
    return await connection.scalar(balance) or 0


async def note_thought(
    connection: AsyncConnection, account: str, thought: str, sender: str
) -> None:
    for row in (
        insert(account_thoughts).values(account=account, thought=thought),
        insert(account_senders).values(account=account, sender=sender),
    ):
        await connection.execute(row.on_conflict_do_nothing())
