"""Asks for a decision, publishes it, or has it tried again."""

import asyncio
from collections.abc import Sequence
from typing import Any, Final

import rfc8785
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import decisions as d
from contract.chain import sha256_hex
from contract.decisions import Convened, PublicDecision
from contract.errors import Conflict, Forbidden
from contract.events import DecisionAsked, DecisionPublished, DecisionReopened
from contract.evidence import Document
from contract.vocabulary import OWNER
from domains.decisions.context import resolved
from domains.decisions.published import as_public
from domains.decisions.queries import find_decision, read_decision, unless_redacted
from domains.decisions.requests import checked, with_files_read
from domains.decisions.tables import QuestionRow, contexts, decision_acts, questions
from substrate.db.database import Database
from substrate.db.log import Log, appending
from substrate.db.texts import new_id

# Longer than a thought's, so that an id says which of the two it names.
DECISION_ID_CHARS: Final = 16
_CANONICAL: Final = "rfc8785:"


async def ask_as_owner(database: Database, new: d.NewDecision, key: str | None = None) -> str:
    """Reads its files first, so that one which cannot be read costs nothing."""
    new = await with_files_read(new)
    async with database.transaction() as connection:
        return await ask(connection, new, key=key)


async def ask(
    connection: AsyncConnection,
    new: d.NewDecision,
    asker: str = OWNER,
    key: str | None = None,
) -> str:
    """Returns its id. Asked again under the same `key`, it is asked once."""
    decision, is_new = await store_request(connection, new, asker, key)
    if is_new:
        await announce(await Log.lock(connection), decision, asker)
    return decision


async def store_request(
    connection: AsyncConnection,
    new: d.NewDecision,
    asker: str,
    key: str | None,
    ceiling_micros: int | None = None,
) -> tuple[str, bool]:
    """Its id, and whether it is new. This is slow for a large context, and locks no log."""
    asked, documents = await asyncio.to_thread(checked, new)
    fingerprint = await asyncio.to_thread(fingerprint_of, asked, documents)
    if key:
        await connection.execute(
            select(func.pg_advisory_xact_lock(func.hashtext(asker + sha256_hex(key.encode()))))
        )
    key = key and sha256_hex(key.encode())
    earlier = select(questions).where(
        questions.c.asker == asker, questions.c.idempotency_key == key
    )
    if key and (row := (await connection.execute(earlier)).first()):
        if row.fingerprint != fingerprint and not await _matches_v1(
            connection, row, asked, documents
        ):
            raise Conflict("This Idempotency-Key was used for another decision.", "Use a new key.")
        return str(row.decision), False
    if ceiling_micros is not None:
        asked = asked.model_copy(update={"max_cost_micros": ceiling_micros})
    asked, documents, follows = await resolved(connection, asked, documents, asker)
    decision = new_id(DECISION_ID_CHARS)
    await connection.execute(
        questions.insert().values(
            decision=decision,
            asker=asker,
            idempotency_key=key,
            fingerprint=fingerprint,
            asked=asked.wire(),
        )
    )
    await connection.execute(
        contexts.insert().values(
            decision=decision,
            documents=[each.wire() for each in documents],
            earlier=follows and follows.wire(),
        )
    )
    return decision, True


async def announce(log: Log, decision: str, asker: str) -> None:
    """In the transaction that stored its request."""
    follows = select(questions.c.asked["follows"].astext).filter_by(decision=decision)
    if earlier := await log.connection.scalar(follows):
        # It may have been redacted since its context was copied.
        unless_redacted(await find_decision(log.connection, earlier))
    await log.append(
        DecisionAsked(decision=decision, origin="owner" if asker == OWNER else "visitor")
    )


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
    usual = view.words_published or not view.had_private_sources
    return as_public(view, with_words=usual if words is None else words)


async def publish(
    database: Database, decision: str, site: str, *, words: bool | None = None
) -> PublicDecision:
    async with database.snapshot() as connection:
        public = await preview(connection, decision, site, words=words)
    async with appending(database) as log:
        row = unless_redacted(await find_decision(log.connection, public.id))
        if row.closed_at != public.closed_at or row.words_published > public.words_published:
            raise Conflict("The decision changed while it was being read.", "Preview it again.")
        if (row.published, row.words_published) != (True, public.words_published):
            await log.append(DecisionPublished(decision=row.id, with_words=public.words_published))
    return public


async def retry(database: Database, decision: str) -> str:
    """Returns its id. What its seats have said and cast is kept, and is not paid for again."""
    async with database.snapshot() as connection:
        view = await read_decision(connection, decision, "")
    async with appending(database) as log:
        row = unless_redacted(await find_decision(log.connection, view.id))
        # It is open, or somebody else has retried it since it was read.
        if row.closed_at is None or row.closed_at != view.closed_at:
            return view.id
        if row.asker != OWNER:
            raise Forbidden(
                "A visitor bought that decision, and was refunded.", "They can ask again."
            )
        if view.status != "failed" or row.published:
            raise Conflict(
                "Only a private decision that has no result can be retried.", "Ask it afresh."
            )
        await _forget_failures(log.connection, view.id, Convened.model_validate(row.convened))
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
    kept = plan.model_copy(update={"obstacle": None}).wire() if plan.seats else None
    afresh = {"waiting_for": None, "waiting_until": None, "convened": kept}
    await connection.execute(questions.update().filter_by(decision=decision).values(afresh))


def fingerprint_of(asked: d.Asked, documents: Sequence[Document]) -> str:
    request: dict[str, Any] = {
        "asked": asked.wire(),
        "context": [each.wire() for each in documents],
    }
    return _CANONICAL + sha256_hex(rfc8785.dumps(request))


async def _matches_v1(
    connection: AsyncConnection,
    earlier: QuestionRow,
    asked: d.Asked,
    documents: Sequence[Document],
) -> bool:
    """Format version 1 stored another kind of digest, so the words themselves are compared."""
    if earlier.fingerprint.startswith(_CANONICAL):
        return False
    stored = d.Asked.model_validate(earlier.asked)
    context = await connection.scalar(
        select(contexts.c.documents).filter_by(decision=earlier.decision)
    )
    same_question = (stored.question, stored.options) == (asked.question, asked.options)
    return same_question and context == [each.wire() for each in documents]
