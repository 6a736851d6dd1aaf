"""Reading the roster, the log and the world's state."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query

from api.world import TheWorld
from contract.errors import Unavailable
from contract.views import AgentList, AgentView, Condition, EventList, Health, StatusView
from contract.vocabulary import SEQ_MAX
from domains.operations.condition import read_condition
from domains.operations.status import read_status
from domains.roster.queries import list_agents, read_agent
from domains.world.queries import absent_processes
from substrate.db.database import promptly
from substrate.db.log import EVENTS_PER_PAGE_MAX, EventFilter, read_events
from substrate.disk import is_full

_HEALTH_SECONDS = 3
_STATUS_SECONDS = 10

router = APIRouter(tags=["world"])


@router.get("/healthz", response_model_exclude_none=True)
async def get_health(world: TheWorld) -> Health:
    """200 while the processes and the database are up, and `degraded` if more is wrong."""

    async def read() -> tuple[Sequence[str], Condition]:
        async with world.database.autocommit() as connection:
            return await absent_processes(connection), await read_condition(connection)

    if is_full(world.folders):
        raise Unavailable("The world's disk is full.", "Make room on it.")
    absent, condition = await promptly(read(), _HEALTH_SECONDS)
    if absent:
        raise Unavailable(f"Waiting for the {' and the '.join(absent)}.", "Try again in a moment.")
    return (
        Health(status="degraded", problems=condition.problems) if condition.problems else Health()
    )


@router.get("/v1/status", response_model_exclude_none=True)
async def get_status(world: TheWorld) -> StatusView:
    async def read() -> StatusView:
        async with world.database.snapshot() as connection:
            return await read_status(connection)

    return await promptly(read(), _STATUS_SECONDS)


@router.get("/v1/agents", response_model_exclude_none=True)
async def get_agents(world: TheWorld, archived: bool = False) -> AgentList:
    async with world.database.snapshot() as connection:
        return await list_agents(connection, archived=archived)


@router.get("/v1/agents/{id}", response_model_exclude_none=True)
async def get_agent(id: str, world: TheWorld) -> AgentView:  # noqa: A002
    """An agent's id is its name."""
    async with world.database.snapshot() as connection:
        return await read_agent(connection, id)


@router.get("/v1/events")
async def get_events(
    world: TheWorld,
    after: Annotated[int, Query(ge=0, le=SEQ_MAX)] = 0,
    limit: Annotated[
        int, Query(ge=1, description="At most 1,000 are given.")
    ] = EVENTS_PER_PAGE_MAX,
    types: Annotated[list[str] | None, Query(alias="type", max_length=50)] = None,
    agent: Annotated[str | None, Query(max_length=100)] = None,
    thought: Annotated[str | None, Query(max_length=100)] = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> EventList:
    """Events as stored, in `seq` order. Pass the last `seq` as `after` for the next page."""
    wanted = EventFilter.of(types or (), agent, thought, since, until)
    async with world.database.transaction() as connection:
        found = await read_events(
            connection, wanted, after=after, limit=min(limit, EVENTS_PER_PAGE_MAX)
        )
    return EventList(events=tuple(found))
