"""How a table's columns are declared. Constraints, indexes and grants are in migrations/."""

from typing import Any, Final

from sqlalchemy import Column, DateTime, MetaData, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

metadata: Final = MetaData()
PROJECTIONS: Final[list[Table]] = []
TIME: Final = DateTime(timezone=True)
JSON: Final = JSONB(none_as_null=True)
TEXT_IDS: Final = ARRAY(Text)


def table(name: str, /, **columns: Any) -> Table:
    return Table(name, metadata, *(Column(column, type_) for column, type_ in columns.items()))


def projection(name: str, /, **columns: Any) -> Table:
    """A table that only events write, and that `verify --rebuild` can therefore work out again."""
    PROJECTIONS.append(made := table(name, **columns))
    return made
