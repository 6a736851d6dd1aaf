"""What each event changes in the tables that everything else reads."""

from collections.abc import Sequence
from itertools import groupby

from sqlalchemy import Executable
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e

# Importing a module registers its projections.
from substrate.store.projections import (
    control,
    decisions,
    intake,
    money,
    recovery,
    roster,
    tallies,
    tasks,
    ticks,
    world,
)
from substrate.store.projections.base import OneOfMany, Place, changes, of_committee

__all__ = [
    "Place",
    "control",
    "decisions",
    "intake",
    "money",
    "of_committee",
    "project",
    "recovery",
    "roster",
    "tasks",
    "ticks",
    "world",
]


async def project(placed: Sequence[tuple[e.Payload, Place]], connection: AsyncConnection) -> None:
    """Events of one type that follow one another are taken together, since most come so."""
    for kind, grouped in groupby(placed, key=lambda each: type(each[0])):
        run = list(grouped)
        if kind is e.CallRecorded:
            calls = [(call, place.at) for call, place in run if isinstance(call, e.CallRecorded)]
            await tallies.count_calls(connection, calls)
            continue
        await _execute([change for each in run for change in changes(*each)], connection)
        for payload, _ in run:
            if isinstance(payload, e.VoteRevealed):
                await tallies.count_votes(connection, payload)


async def _execute(wanted: Sequence[Executable | OneOfMany], connection: AsyncConnection) -> None:
    def statement_of(change: Executable | OneOfMany) -> Executable:
        return change.statement if isinstance(change, OneOfMany) else change

    for statement, uses in groupby(wanted, statement_of):
        rows = [each.values for each in uses if isinstance(each, OneOfMany)]
        await connection.execute(statement, rows or None)
