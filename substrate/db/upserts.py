"""Writes a row, whether or not it is there yet."""

from collections.abc import Mapping

from sqlalchemy import Table
from sqlalchemy.dialects.postgresql import Insert, insert


def upsert(
    table: Table, key: Mapping[str, object], changed: Mapping[str, object], **if_new: object
) -> Insert:
    row = insert(table).values({**key, **changed, **if_new})
    return row.on_conflict_do_update(index_elements=list(key), set_=changed)
