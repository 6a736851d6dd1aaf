"""The roster, and each agent's page."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Final

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from api.render import page
from api.world import TheWorld
from contract.views import StandingPoint
from domains.roster.queries import list_agents, read_agent, read_past_votes, read_standings
from substrate.db.log import now

VOTES_PER_PAGE: Final = 20

router = APIRouter()


@router.get("/agents")
async def roster_page(world: TheWorld) -> HTMLResponse:
    async with world.database.snapshot() as connection:
        return page("roster", agents=(await list_agents(connection, archived=True)).agents)


@router.get("/agents/{name}")
async def agent_page(
    name: str, world: TheWorld, before: Annotated[int | None, Query(ge=0, lt=2**31)] = None
) -> HTMLResponse:
    async with world.database.snapshot() as connection:
        agent = await read_agent(connection, name)
        standings = await read_standings(connection, agent.name)
        votes = await read_past_votes(
            connection, agent.name, before_tick=before, limit=VOTES_PER_PAGE + 1
        )
    top = 2 * max(point.standing for point in standings) or 1
    return page(
        "agent",
        agent=agent,
        standings=standings,
        standing_top=top,
        standing_path=_steps(standings, top, now()),
        votes=votes[:VOTES_PER_PAGE],
        next_before=votes[VOTES_PER_PAGE - 1].tick if len(votes) > VOTES_PER_PAGE else None,
    )


def _steps(points: Sequence[StandingPoint], top: int, until: datetime) -> str:
    """An SVG path in a box of 100 by 100: standing holds level until its next change."""
    start = points[0].at
    span = max((until - start).total_seconds(), 1)
    steps = [
        f"H{100 * (point.at - start).total_seconds() / span:.2f}"
        f"V{100 - 100 * point.standing / top:.2f}"
        for point in points
    ]
    return f"M0 {100 - 100 * points[0].standing / top:.2f}{''.join(steps)}H100"
