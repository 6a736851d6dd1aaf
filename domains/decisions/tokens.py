"""How many tokens a decision's calls took, as their providers counted them."""

from typing import Final

from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncConnection

_SUMS: Final = text("SELECT read, written FROM decision_tokens(:decision)")


async def read_tokens(connection: AsyncConnection, decision: str) -> tuple[int, int]:
    """Those read and those written. Both are 0 until its votes are revealed."""
    read, written = (await connection.execute(_SUMS, {"decision": decision})).one()
    return read, written
