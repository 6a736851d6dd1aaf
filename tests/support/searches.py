"""Everything that can be read in Temporal, or with one database login, as text to search."""

import pytest
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError
from temporalio.api.common.v1 import Payload

from substrate.db.database import Database


def payloads(message):
    if isinstance(message, Payload):
        yield message.data.decode()
    for field, value in message.ListFields():
        if field.message_type:
            many = (
                value.values()
                if hasattr(value, "values")
                else value
                if field.is_repeated
                else [value]
            )
            for each in many:
                yield from payloads(each) if hasattr(each, "ListFields") else ()


async def in_temporal(world):
    client = await world.temporal()
    seen = []
    for history in await world.histories():
        seen += [history.to_json(), *(each for e in history.events for each in payloads(e))]
        described = await client.get_workflow_handle(history.workflow_id).describe()
        seen.append(str(described.raw_description))
    return "\n".join(seen)


async def in_database(url):
    """Every row that the login can read, and the tables that refuse it."""
    seen, refused = [], set()
    async with Database(url) as database:
        async with database.transaction() as sql:
            tables = await sql.scalars(
                text("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
            )
        for table in [*tables, "pg_stat_activity", "pg_stats"]:
            try:
                async with database.transaction() as sql:
                    seen.append(
                        repr([row._asdict() for row in await sql.execute(text(f"TABLE {table}"))])
                    )
            except DBAPIError:
                refused.add(table)
        with pytest.raises(DBAPIError, match="permission denied"):
            async with database.transaction() as sql:
                await sql.execute(text("SET ROLE human42_broker"))
    return "\n".join(seen), refused
