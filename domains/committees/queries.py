"""Reads a tick's committees."""

from sqlalchemy import exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.addresses import page_url
from contract.steps import Committee
from domains.committees.tables import committees, seats
from domains.world.queries import read_parameters
from mind.deliberation import sits_in_turn


async def read_committees(connection: AsyncConnection, tick: int, site: str) -> list[Committee]:
    rows = await connection.execute(
        select(seats.c.thought, seats.c.agent, seats.c.model)
        .join(
            committees,
            (committees.c.tick == seats.c.tick) & (committees.c.thought == seats.c.thought),
        )
        .where(committees.c.tick == tick)
        .order_by(committees.c.promotion, seats.c.place)
    )
    sitting: dict[str, dict[str, str]] = {}
    for thought, agent, model in rows:
        sitting.setdefault(thought, {})[agent] = model
    models = (await read_parameters(connection)).models if sitting else ()
    return [
        Committee(
            thought=thought,
            agents=tuple(voices),
            page=page_url(site, thought),
            in_turn=sits_in_turn(voices.values(), models),
        )
        for thought, voices in sitting.items()
    ]


async def has_open_ballot(connection: AsyncConnection, tick: int) -> bool:
    unclosed = exists().where(committees.c.tick == tick, committees.c.closed_at.is_(None))
    return bool(await connection.scalar(select(unclosed)))
