"""How far each accepted proposal has come."""

from collections.abc import Sequence
from typing import Final

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.repositories import PullRequestView
from contract.wording import repository_wording as wording
from domains.changes.tables import mirrors
from domains.repositories.tables import PullRequestRow, pull_requests
from substrate.settings.forges import Repository

SHOWN_MAX: Final = 50


async def list_pull_requests(
    connection: AsyncConnection, listed: Sequence[Repository]
) -> list[PullRequestView]:
    """The newest first."""
    newest = pull_requests.c.accepted_at.desc(), pull_requests.c.attempt.desc()
    rows = await connection.execute(select(pull_requests).order_by(*newest).limit(SHOWN_MAX))
    return [describe(row, listed) for row in rows]


async def read_failures(
    connection: AsyncConnection, listed: Sequence[Repository]
) -> dict[str, str]:
    """By name, why the broker's latest round on a repository failed, if it did."""
    failing = select(mirrors.c.repository, mirrors.c.failure).where(mirrors.c.failure.is_not(None))
    found = {row.repository: row.failure for row in await connection.execute(failing)}
    return {
        each.name: found[each.access.address] for each in listed if each.access.address in found
    }


def describe(row: PullRequestRow, listed: Sequence[Repository]) -> PullRequestView:
    told = [wording.STATE[row.state], row.reason and wording.WHY[row.reason], row.detail]
    is_listed = any(each.access.address == row.address for each in listed)
    if row.state in ("waiting", "working") and not is_listed:
        told = [wording.UNLISTED]
    return PullRequestView(
        thought=row.thought,
        repository=row.repository,
        state=row.state,
        message=" ".join(filter(None, told)),
        accepted_at=row.accepted_at,
        workload=row.workload,
        url=row.url,
    )
