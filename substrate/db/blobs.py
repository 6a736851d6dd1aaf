"""Content by its digest: hooks, their memory, and whatever else must stay out of a history."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Final

from sqlalchemy import select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import sha256_hex
from substrate.db.database import Database
from substrate.db.log import now
from substrate.db.tables import blobs

_PASSING: Final = timedelta(hours=1)
_PUT: Final = text("""
    INSERT INTO blobs VALUES (:digest, :content, :kept_until)
    ON CONFLICT (digest) DO UPDATE SET kept_until = excluded.kept_until
    WHERE blobs.kept_until IS NOT NULL
""")
_SMALL: Final = text("""
    SELECT digest, content FROM blobs
    WHERE digest = ANY (:digests) AND length(content) <= :max_bytes
""")


async def put_blob(connection: AsyncConnection, content: bytes, *, keep: bool) -> str:
    """Unless it is kept, it is forgotten after an hour."""
    digest, until = sha256_hex(content), None if keep else now() + _PASSING
    await connection.execute(_PUT, {"digest": digest, "content": content, "kept_until": until})
    return digest


async def read_blob(connection: AsyncConnection, digest: str) -> bytes | None:
    content: bytes | None = await connection.scalar(
        select(blobs.c.content).where(blobs.c.digest == digest)
    )
    return content


async def read_small_blobs(
    connection: AsyncConnection, digests: Sequence[str], max_bytes: int
) -> dict[str, bytes]:
    rows = await connection.execute(_SMALL, {"digests": list(digests), "max_bytes": max_bytes})
    return {row.digest: row.content for row in rows}


async def forget_passing_blobs(database: Database) -> None:
    async with database.autocommit() as connection:
        await connection.execute(blobs.delete().where(blobs.c.kept_until < now()))
