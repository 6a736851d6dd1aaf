"""Declares a table by the type of its rows. Constraints, indexes and grants are in migrations/."""

from datetime import date, datetime
from types import NoneType, UnionType
from typing import Any, Final, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    LargeBinary,
    MetaData,
    Table,
    Text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

# A JSONB column. Its reader checks it against a shape from `contract`.
Json: TypeAlias = Any

metadata: Final = MetaData()
PROJECTIONS: Final[list[Table]] = []
_SQL_TYPES: Final[dict[Any, Any]] = {
    str: Text,
    int: BigInteger,
    bool: Boolean,
    bytes: LargeBinary,
    date: Date,
    datetime: DateTime(timezone=True),
    list[str]: ARRAY(Text),
    Json: JSONB(none_as_null=True),
}


def table(name: str, row: type) -> Table:
    """`row` is a protocol with an attribute for each column, which a selected row satisfies."""
    return Table(name, metadata, *(_column(*each) for each in get_type_hints(row).items()))


def projection(name: str, row: type) -> Table:
    """A table that only events write, and that `verify --rebuild` can therefore work out again."""
    PROJECTIONS.append(made := table(name, row))
    return made


def _column(name: str, hint: Any) -> Column[Any]:
    choices = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    kind = str if get_origin(choices[0]) is Literal else choices[0]
    return Column(name, _SQL_TYPES[kind], nullable=NoneType in choices or kind is Json)
