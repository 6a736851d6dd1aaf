"""How a projection is written: a function from an event to its statements."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, singledispatch
from importlib import import_module
from importlib.util import find_spec
from itertools import groupby
from pkgutil import iter_modules
from typing import Any

from sqlalchemy import Executable
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.events import Payload


@dataclass(frozen=True)
class BatchedStatement:
    """A statement that is built once. Its uses that follow one another are sent together."""

    statement: Executable
    values: dict[str, Any]


Changes = Iterator[Executable | BatchedStatement]


@dataclass(frozen=True)
class LogPosition:
    """An event's number and time."""

    seq: int
    at: datetime


AddUp = Callable[[AsyncConnection, Sequence[tuple[Any, LogPosition]]], Awaitable[None]]
_SUMS: dict[type[Payload], AddUp] = {}


@singledispatch
def changes(event: Payload, place: LogPosition) -> Changes:
    raise LookupError(f"{event.event_type} has no projection")


def adds_up(kind: type[Payload]) -> Callable[[AddUp], AddUp]:
    """Registers a projection that must read before it writes, as a running sum does."""
    return lambda add_up: _SUMS.setdefault(kind, add_up)


@cache
def load_projections() -> None:
    """Each domain's `projections.py` is found by its name, and registers itself when imported."""
    for domain in iter_modules(import_module("domains").__path__, "domains."):
        if find_spec(module := f"{domain.name}.projections"):
            import_module(module)


async def project(
    placed: Sequence[tuple[Payload, LogPosition]], connection: AsyncConnection
) -> None:
    """Events of one type that follow one another are taken together, since most come so."""
    load_projections()
    for kind, grouped in groupby(placed, key=lambda each: type(each[0])):
        run = list(grouped)
        await _execute([change for each in run for change in changes(*each)], connection)
        if add_up := _SUMS.get(kind):
            await add_up(connection, run)


async def _execute(
    wanted: Sequence[Executable | BatchedStatement], connection: AsyncConnection
) -> None:
    def statement_of(change: Executable | BatchedStatement) -> Executable:
        return change.statement if isinstance(change, BatchedStatement) else change

    for statement, uses in groupby(wanted, statement_of):
        rows = [each.values for each in uses if isinstance(each, BatchedStatement)]
        await connection.execute(statement, rows or None)
