"""How each source stands."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.sources import SourceView
from domains.sources.tables import items, sources
from substrate.db.log import now
from substrate.settings.sources import Source


async def count_waiting(connection: AsyncConnection, source: str) -> int:
    return (await _by_source(connection, items.c.state == "waiting")).get(source, 0)


async def count_taken_today(connection: AsyncConnection, source: str) -> int:
    return (await _by_source(connection, _taken_today())).get(source, 0)


async def list_sources(connection: AsyncConnection, listed: Sequence[Source]) -> list[SourceView]:
    waiting = await _by_source(connection, items.c.state == "waiting")
    taken = await _by_source(connection, _taken_today())
    polls = select(sources.c.name, sources.c.polled_at, sources.c.failure)
    polled = {row.name: row for row in await connection.execute(polls)}
    by_name = {source.name: source for source in listed}
    views = []
    for name in dict.fromkeys([*by_name, *sorted(waiting)]):
        source = by_name.get(name)
        row = polled.get(name) if source and source.is_polled else None
        views.append(
            SourceView(
                name=name,
                kind=source.kind if source else None,
                daily_limit=source.daily_limit if source else 0,
                taken_today=taken.get(name, 0),
                waiting=waiting.get(name, 0),
                polled_at=row.polled_at if row else None,
                failure=row.failure if row else None,
            )
        )
    return views


def _taken_today() -> ColumnElement[bool]:
    return items.c.taken_at >= now().replace(hour=0, minute=0, second=0, microsecond=0)


async def _by_source(connection: AsyncConnection, wanted: ColumnElement[bool]) -> dict[str, int]:
    counts = select(items.c.source, func.count().label("number")).where(wanted)
    counts = counts.group_by(items.c.source)
    return {row.source: row.number for row in await connection.execute(counts)}
