"""The files that a workload's jobs exchange with a runner, in parts that each fit one call."""

from collections.abc import Sequence
from typing import Final

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import sha256_hex
from substrate.db.tables import job_blobs

_PART_BYTES: Final = 8_000_000
_PUT: Final = insert(job_blobs).on_conflict_do_nothing()


def parts_of(content: bytes) -> list[bytes]:
    return [content[start : start + _PART_BYTES] for start in range(0, len(content), _PART_BYTES)]


async def put_parts(
    connection: AsyncConnection, workload: str, job: str, parts: Sequence[bytes]
) -> tuple[str, ...]:
    digests = tuple(map(sha256_hex, parts))
    for digest, part in zip(digests, parts, strict=True):
        row = {"workload": workload, "digest": digest, "job": job, "content": part}
        await connection.execute(_PUT, row)
    return digests


async def read_parts(
    connection: AsyncConnection, workload: str, digests: Sequence[str], max_bytes: int | None = None
) -> dict[str, bytes]:
    """By digest, those that are there, and no larger than `max_bytes`."""
    if not digests:
        return {}
    its = select(job_blobs.c.digest, job_blobs.c.content).where(
        job_blobs.c.workload == workload, job_blobs.c.digest.in_(digests)
    )
    if max_bytes is not None:
        its = its.where(func.length(job_blobs.c.content) <= max_bytes)
    return {row.digest: row.content for row in await connection.execute(its)}


async def read_whole(connection: AsyncConnection, workload: str, digests: Sequence[str]) -> bytes:
    """Raises KeyError if a part is missing."""
    found = await read_parts(connection, workload, digests)
    return b"".join(found[digest] for digest in digests)


async def stored_bytes(connection: AsyncConnection, job: str) -> int:
    its = select(func.sum(func.length(job_blobs.c.content))).where(job_blobs.c.job == job)
    return await connection.scalar(its) or 0


async def forget_parts(connection: AsyncConnection, **which: str) -> None:
    """Those of a `job`, or of a whole `workload`."""
    await connection.execute(job_blobs.delete().filter_by(**which))
