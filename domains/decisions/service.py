"""What the owner does with a decision that has closed: publishes it, or has it tried again."""

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.decisions import Convened, PublicDecision
from contract.errors import Conflict, Forbidden
from contract.events import DecisionPublished, DecisionReopened
from domains.decisions.queries import as_public
from substrate.store.database import Database
from substrate.store.decisions import find_decision, read_decision
from substrate.store.intake import OWNER
from substrate.store.log import appending
from substrate.store.tables import decision_acts, questions


async def preview(
    connection: AsyncConnection, decision: str, site: str, *, words: bool | None = None
) -> PublicDecision:
    """Exactly what `publish` makes public. Unless asked, that has no words if it had context."""
    view = await read_decision(connection, decision, site)
    if (await find_decision(connection, decision)).asker != OWNER:
        raise Forbidden("A visitor paid for that decision to be private.", "It stays so.")
    if view.closed_at is None:
        raise Conflict("The decision is still open.", "Publish it when it has its result.")
    if view.words_published and words is False:
        raise Conflict("Its words are public already.", "To remove them, redact the decision.")
    # One that was never seated records no use of its context, and has no words either.
    usual = view.words_published or not view.context
    return as_public(view, with_words=usual if words is None else words)


async def publish(
    database: Database, decision: str, site: str, *, words: bool | None = None
) -> PublicDecision:
    async with appending(database) as log:
        public = await preview(log.connection, decision, site, words=words)
        row = await find_decision(log.connection, decision)
        if (row.published, row.words_published) != (True, public.words_published):
            await log.append(DecisionPublished(decision=row.id, with_words=public.words_published))
    return public


async def retry(database: Database, decision: str) -> str:
    """Returns its id. What its seats have said and cast is kept, and is not paid for again."""
    async with appending(database) as log:
        connection = log.connection
        view = await read_decision(connection, decision, "")
        row = await find_decision(connection, decision)
        if view.closed_at is None:
            return view.id
        if row.asker != OWNER:
            raise Forbidden(
                "A visitor bought that decision, and was refunded.", "They can ask again."
            )
        if view.status != "failed" or view.published:
            raise Conflict(
                "Only a private decision that has no result can be retried.", "Ask it afresh."
            )
        await _forget_failures(connection, view.id, Convened.model_validate(row.convened))
        await log.append(DecisionReopened(decision=view.id))
    return view.id


async def _forget_failures(connection: AsyncConnection, decision: str, plan: Convened) -> None:
    acts = decision_acts.c
    failed = decision_acts.delete().where(acts.decision == decision, acts.blocked.is_not(None))
    scored = select(acts.seat).filter_by(decision=decision, step="score", blocked=None)
    # A late proposal would change the options that those votes scored.
    if await connection.scalar(select(scored.exists())):
        failed = failed.where(acts.step == "score")
    await connection.execute(failed)
    afresh = {"waiting_for": None, "waiting_until": None} | (
        {} if plan.seats else {"convened": None}
    )
    await connection.execute(questions.update().filter_by(decision=decision).values(afresh))
