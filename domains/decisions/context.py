"""A decision's stored context: its documents, their vectors, and the decision that it follows."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Final

from sqlalchemy import exists, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import decisions as d
from contract.errors import Conflict, Forbidden, NotFound
from contract.evidence import (
    CONTEXT_MAX_CHARS,
    DOCUMENTS_MAX,
    STANDARD_INPUT,
    TYPED_NOTES,
    Document,
    too_much_context,
)
from contract.text import Untrusted
from contract.vocabulary import OWNER
from domains.decisions.queries import find_decision, no_such_decision, read_acts, unless_redacted
from domains.decisions.requests import with_known_names
from domains.decisions.state import DecisionState
from domains.decisions.tables import contexts, questions
from domains.evidence.index import Index, embed_passages
from domains.evidence.library import draw_from_libraries, embed_once, known_libraries, sync_library
from domains.roster.queries import agent_names
from mind.options import are_yes_and_no, sameness
from substrate.db.database import Database
from substrate.encoder.embedder import Embedder

_OWN: Final = text("SELECT documents, earlier FROM own_contexts() WHERE decision = :decision")
_EARLIER_MAX: Final = 5


async def read_context(
    connection: AsyncConnection, decision: str, *, by_account: bool = False
) -> tuple[list[Document], d.Earlier | None]:
    """An account's role cannot read the table, only a function that gives it its own rows."""
    its = select(contexts.c.documents, contexts.c.earlier).filter_by(decision=decision)
    found = await (
        connection.execute(_OWN, {"decision": decision}) if by_account else connection.execute(its)
    )
    documents, earlier = found.first() or ((), None)
    return list(map(Document.model_validate, documents)), earlier and d.Earlier.model_validate(
        earlier
    )


async def _following(
    connection: AsyncConnection, asked: d.Asked, documents: list[Document], asker: str
) -> tuple[d.Asked, list[Document], d.Earlier | None]:
    """The request, with all that it keeps of the decision that it follows."""
    if asked.follows is None:
        return asked, documents, None
    row = unless_redacted(await find_decision(connection, asked.follows))
    if row.asker != asker:
        raise no_such_decision()
    state = DecisionState.of(row, await read_acts(connection, row.id))
    if not (row.closed_at and state.convened.seats):
        raise Conflict("That decision has not sat to its end.", "Follow one that has a result.")
    kept, earlier = await read_context(connection, row.id, by_account=asker != OWNER)
    # A file that is given again replaces its earlier version, and text with no file adds up.
    replaced = {each.name for each in documents} - set(
        map(Untrusted, (TYPED_NOTES, STANDARD_INPUT))
    )
    documents = [each for each in kept if each.name not in replaced] + documents
    if (
        len(documents) > DOCUMENTS_MAX
        or sum(len(e.text.unquoted) for e in documents) > CONTEXT_MAX_CHARS
    ):
        raise too_much_context()
    changed: dict[str, object] = {
        "local_only": asked.local_only or state.asked.local_only,
        "models": asked.models or state.asked.models,
        "libraries": asked.libraries or state.asked.libraries,
        "tools": state.asked.tools if asked.tools is None else asked.tools,
    }
    active = await agent_names(connection)
    panel = tuple(seat.agent for seat in state.convened.seats if seat.agent in active)
    if panel and not (asked.agents or asked.seats):
        changed |= {"agents": panel, "is_panel": True}
    questions = (*(earlier.questions if earlier else ()), state.asked.question)[-_EARLIER_MAX:]
    return (
        asked.model_copy(update=changed),
        documents,
        d.Earlier(questions=questions, options=state.options),
    )


def queries_of(asked: d.Asked, earlier: d.Earlier | None) -> list[str]:
    """The question, and then each option by itself and with the question, in a fixed order."""
    question = " ".join(
        each.unquoted for each in (*(earlier.questions if earlier else ()), asked.question)
    )
    options = asked.options or (earlier.options if earlier else ())
    named = () if are_yes_and_no(options) else sorted(options, key=sameness)
    return [
        question,
        *(words for each in named for words in (each.unquoted, f"{question} {each.unquoted}")),
    ]


async def with_library_files(
    database: Database,
    embedder: Embedder,
    asked: d.Asked,
    documents: Sequence[Document],
    earlier: d.Earlier | None,
) -> list[Document]:
    """A file that a follow-up draws again replaces the copy that it kept."""
    queries = queries_of(asked, earlier)
    drawn = await draw_from_libraries(database, embedder, asked.libraries or (), queries, documents)
    fresh = {each.name for each in drawn}
    return [each for each in documents if each.name not in fresh] + drawn


async def add_from_libraries(
    database: Database, embedder: Embedder, decision: str, asked: d.Asked
) -> None:
    its = contexts.c.decision == decision, ~contexts.c.drawn
    async with database.autocommit() as connection:
        if not (asked.libraries and await connection.scalar(select(exists().where(*its)))):
            return
        documents, earlier = await read_context(connection, decision)
    for name in asked.libraries:
        # One that was removed meanwhile simply has nothing to give.
        with suppress(NotFound):
            await sync_library(database, embedder, name)
    documents = await with_library_files(database, embedder, asked, documents, earlier)
    vectors = await embed_once(database, embedder, documents)
    async with database.autocommit() as connection:
        stored = {"documents": [each.wire() for each in documents], "drawn": True}
        await connection.execute(contexts.update().where(*its).values(**stored, vectors=vectors))


async def index_of(
    database: Database, embedder: Embedder, decision: str, documents: Sequence[Document]
) -> Index:
    """The vectors are worked out once, and a follow-up starts from those of its first documents."""
    async with database.autocommit() as connection:
        stored = await connection.scalar(select(contexts.c.vectors).filter_by(decision=decision))
        known = stored or await _inherited_vectors(connection, decision, documents)
    vectors = await embed_passages(documents, embedder, known)
    if vectors is not None and not stored:
        async with database.autocommit() as connection:
            its = contexts.update().filter_by(decision=decision)
            await connection.execute(its.values(vectors=vectors.tobytes()))
    return await asyncio.to_thread(Index, documents, vectors)


async def _inherited_vectors(
    connection: AsyncConnection, decision: str, documents: Sequence[Document]
) -> bytes | None:
    follows = select(questions.c.asked["follows"].astext).filter_by(decision=decision)
    if (earlier := await connection.scalar(follows)) is None:
        return None
    kept, _ = await read_context(connection, earlier)
    vectors = select(contexts.c.vectors).filter_by(decision=earlier)
    return await connection.scalar(vectors) if kept == list(documents[: len(kept)]) else None


async def resolved(
    connection: AsyncConnection, asked: d.Asked, documents: list[Document], asker: str
) -> tuple[d.Asked, list[Document], d.Earlier | None]:
    """A checked request, with every name in it looked up."""
    if asked.libraries and asker != OWNER:
        raise Forbidden("Libraries are the owner's.", "Send the files as context.")
    if asked.libraries:
        await known_libraries(connection, asked.libraries)
    asked, documents, earlier = await _following(connection, asked, documents, asker)
    return await with_known_names(connection, asked), documents, earlier
