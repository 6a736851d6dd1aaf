"""How a projection is written: a function from an event to its statements."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import singledispatch
from typing import Any

from sqlalchemy import ColumnElement, Executable, Table, Update

from contract.events import Payload
from substrate.store import tables as t


@dataclass(frozen=True)
class OneOfMany:
    """A statement that is built once. Its uses that follow one another are sent together."""

    statement: Executable
    values: dict[str, Any]


Changes = Iterator[Executable | OneOfMany]


@dataclass(frozen=True)
class Place:
    seq: int
    at: datetime


@singledispatch
def changes(event: Payload, place: Place) -> Changes:
    raise LookupError(f"{event.event_type} has no projection")


def of_committee(table: Table, tick: int, thought: str) -> ColumnElement[bool]:
    return (table.c.tick == tick) & (table.c.thought == thought)


def update_thought(thought: str, **changed: Any) -> Update:
    return t.thoughts.update().where(t.thoughts.c.id == thought).values(changed)


def move_thought(thought: str, place: Place, stage: str, **changed: Any) -> Update:
    """One that a redaction closed stays closed, whatever its committee goes on to do."""
    moving = update_thought(thought, stage=stage, changed_seq=place.seq, **changed)
    return moving.where(t.thoughts.c.expiry.is_distinct_from("redacted"))


def close_thought(thought: str, place: Place, stage: str, **changed: Any) -> Update:
    return move_thought(thought, place, stage, closed_seq=place.seq, closed_at=place.at, **changed)
