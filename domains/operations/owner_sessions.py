"""One-time links, and the sessions that they start. Only digests of their secrets are kept."""

import json
import secrets
from datetime import timedelta
from typing import Final, Literal

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import sha256_hex
from domains.operations.tables import passes
from substrate.db.log import now

Kind = Literal["link", "session"]

LIFE: Final[dict[Kind, timedelta]] = {"link": timedelta(days=1), "session": timedelta(days=14)}


async def issue_pass(
    connection: AsyncConnection, kind: Kind, realm: str = "", life: timedelta | None = None
) -> str:
    """It is good only in its realm."""
    secret = secrets.token_urlsafe(32)
    await connection.execute(passes.delete().where(passes.c.expires_at < now()))
    row = {
        "digest": _digest(realm, secret),
        "kind": kind,
        "expires_at": now() + (life or LIFE[kind]),
    }
    await connection.execute(passes.insert(), row)
    return secret


async def holds_pass(connection: AsyncConnection, kind: Kind, secret: str, realm: str = "") -> bool:
    return bool(await connection.scalar(select(exists().where(_valid(kind, secret, realm)))))


async def spend_pass(connection: AsyncConnection, kind: Kind, secret: str, realm: str = "") -> bool:
    spent = passes.delete().where(_valid(kind, secret, realm)).returning(passes.c.digest)
    return bool(await connection.scalar(spent))


async def end_sessions(connection: AsyncConnection) -> None:
    """And every link that could start one."""
    await connection.execute(passes.delete())


async def sign_in_link(connection: AsyncConnection, site: str) -> str:
    return f"{site}/owner/sign-in?code={await issue_pass(connection, 'link')}"


def _valid(kind: Kind, secret: str, realm: str) -> ColumnElement[bool]:
    return (
        (passes.c.digest == _digest(realm, secret))
        & (passes.c.kind == kind)
        & (passes.c.expires_at > now())
    )


def _digest(realm: str, secret: str) -> str:
    return sha256_hex(json.dumps([realm, secret]).encode())
