"""The database role under which chat acts. It can neither lift a kill nor read a sealed vote."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncConnection

from substrate.db.database import Database


@asynccontextmanager
async def as_chat(brokers: Database, **options: Any) -> AsyncIterator[AsyncConnection]:
    async with brokers.transaction(**options) as connection:
        await connection.execute(text("SET LOCAL ROLE human42_chat"))
        yield connection
