"""The public record of the times when the mind was not thinking."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Final, Literal

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from api.render import page
from api.world import TheWorld
from contract.control import HOLDS, IncidentList
from domains.operations.condition import read_condition
from domains.operations.digests import read_birth
from domains.world.queries import list_incidents
from substrate.db.log import now

DAYS_SHOWN: Final = 90

routes = APIRouter(tags=["world"])
router = APIRouter()


@dataclass(frozen=True)
class Day:
    date: date
    was: Literal["unborn", "well", "held", "faulty"]


@routes.get("/v1/incidents", response_model_exclude_none=True)
async def get_incidents(
    world: TheWorld, days: Annotated[int, Query(ge=1, le=3650)] = DAYS_SHOWN
) -> IncidentList:
    """Faults that the watchdog found, and the owner's holds."""
    async with world.database.snapshot() as connection:
        return await list_incidents(connection, now() - timedelta(days=days), now())


@router.get("/incidents")
async def incidents_page(world: TheWorld) -> HTMLResponse:
    listed = await get_incidents(world)
    async with world.database.autocommit() as connection:
        born, condition = await read_birth(connection), await read_condition(connection)
    dates = (now().date() - timedelta(days=back) for back in reversed(range(DAYS_SHOWN)))
    days = [_day(each, listed, born) for each in dates]
    return page("incidents", listed=listed, days=days, condition=condition)


def _day(day: date, listed: IncidentList, born: datetime) -> Day:
    start = datetime.combine(day, time(), UTC)
    end = start + timedelta(days=1)
    kinds = {e.kind for e in listed.incidents if e.since < end and (e.until or end) > start}
    if kinds:
        return Day(day, "faulty" if kinds - set(HOLDS) else "held")
    return Day(day, "well" if born < end else "unborn")
