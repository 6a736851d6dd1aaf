"""Tells a program's retry from a new asking of the same question, where no key says which it is."""

import asyncio
from datetime import timedelta
from typing import Final

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.decisions import NewDecision
from domains.decisions.requests import checked
from domains.decisions.service import fingerprint_of
from domains.decisions.tables import decisions, questions
from substrate.db.log import now

# For how long after its end a decision still answers a retry.
KEPT_FOR: Final = timedelta(hours=1)


async def retried_decision(
    connection: AsyncConnection, new: NewDecision, asker: str, *, says_retry: bool
) -> str | None:
    """The decision that answers this request, if its asker has yet to get the result.

    Until the transaction ends, the same request waits here, so two at once are asked once.
    """
    fingerprint = await asyncio.to_thread(lambda: fingerprint_of(*checked(new)))
    await connection.execute(select(func.pg_advisory_xact_lock(func.hashtext(asker + fingerprint))))
    same = (
        select(decisions.c.id, decisions.c.closed_at, questions.c.collected)
        .join(questions, questions.c.decision == decisions.c.id)
        .where(questions.c.asker == asker, questions.c.fingerprint == fingerprint)
        .where(questions.c.collected.is_not(None))
    )
    latest = (await connection.execute(same.order_by(decisions.c.seq.desc()).limit(1))).first()
    if latest is None or (latest.closed_at and latest.closed_at < now() - KEPT_FOR):
        return None
    # A result that was sent may still have been lost on its way, which only the client knows.
    return str(latest.id) if says_retry or not (latest.closed_at and latest.collected) else None


async def mark_awaited(connection: AsyncConnection, decision: str) -> None:
    await connection.execute(
        questions.update().filter_by(decision=decision).values(collected=False)
    )


async def mark_collected(connection: AsyncConnection, decision: str, asker: str) -> None:
    """From here on, the same request is a new decision."""
    awaited = questions.update().filter_by(decision=decision, asker=asker, collected=False)
    await connection.execute(awaited.values(collected=True))
