"""Gathers all that a decision's plan rests on, and searches its documents if they do not fit."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from contract.decisions import Asked, Convened, Earlier, NewDecision
from contract.evidence import Document
from contract.vocabulary import OWNER
from domains.budget.queries import BudgetSnapshot, read_budget_snapshot
from domains.decisions.context import (
    add_from_libraries,
    index_of,
    queries_of,
    read_context,
    resolved,
    with_library_files,
)
from domains.decisions.convening import DecisionInput, convene, with_relevance
from domains.decisions.equipping import read_abilities
from domains.decisions.outcomes import read_track_record
from domains.decisions.requests import checked, read_candidates
from domains.decisions.tables import AskedDecisionRow
from domains.decisions.tools import OutsideTools
from substrate.db.database import Database
from substrate.encoder.embedder import Embedder


async def gather_input(
    database: Database,
    embedder: Embedder,
    asked: Asked,
    documents: Sequence[Document],
    earlier: Earlier | None,
) -> tuple[DecisionInput, BudgetSnapshot]:
    async with database.snapshot() as connection:
        budget = await read_budget_snapshot(connection)
        given = DecisionInput(
            asked,
            documents,
            await read_candidates(connection),
            earlier=earlier,
            abilities=await read_abilities(connection),
            accuracy_milli=(
                await read_track_record(connection, budget.parameters.models)
            ).accuracy_milli,
        )
    return await with_relevance(given, budget, embedder), budget


async def plan_on_paper(database: Database, embedder: Embedder, new: NewDecision) -> Convened:
    """For a dry run, which stores nothing and reaches no tool server."""
    async with database.snapshot() as connection:
        asked, documents, earlier = await resolved(connection, *checked(new), OWNER)
    if asked.libraries:
        documents = await with_library_files(database, embedder, asked, documents, earlier)
    return convene(*await gather_input(database, embedder, asked, documents, earlier))


async def plan(
    database: Database, embedder: Embedder, outside: OutsideTools, row: AskedDecisionRow
) -> tuple[Convened, DecisionInput, BudgetSnapshot]:
    asked = Asked.model_validate(row.asked)
    await add_from_libraries(database, embedder, row.id, asked)
    async with database.autocommit() as connection:
        documents, earlier = await read_context(connection, row.id)
    given, budget = await gather_input(database, embedder, asked, documents, earlier)
    if asked.tools is not False:
        specs, absent = await outside.offered(
            for_visitor=row.origin != "owner", local_only=asked.local_only
        )
        tools = [*given.abilities.tools, *specs]
        given = replace(given, abilities=replace(given.abilities, tools=tools, absent=absent))
    planned = await asyncio.to_thread(convene, given, budget)
    if any(use.extents is not None for use in planned.context):
        index = await index_of(database, embedder, row.id, documents)
        given = replace(given, ranking=await index.search(queries_of(asked, earlier), embedder))
        planned = await asyncio.to_thread(convene, given, budget)
    return planned, given, budget
