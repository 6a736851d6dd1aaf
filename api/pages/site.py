"""The pages about the site itself."""

from functools import cache
from importlib.metadata import version
from typing import Final

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from api.pages.spend_chart import spend_chart
from api.reading import get_status
from api.render import page
from api.visitors import COOKIE, COOKIE_LIFE
from api.world import TheWorld
from contract.agent import HUE_MAX
from domains.billing.accounts import SESSION_LIFE
from domains.observatory.answers import ANSWERS_PER_ADDRESS
from domains.roster.queries import list_agents
from domains.thoughts.visitors import ADDRESSES_KEPT
from domains.world.queries import read_parameters, read_roster_commit

_SOFTWARE: Final = ("human42", "temporalio", "fastapi", "sqlalchemy", "openai")

router = APIRouter()


@router.get("/status")
async def status_page(world: TheWorld) -> HTMLResponse:
    status = await get_status(world)
    now = (await world.feed.current()).world
    return page("status", view=status, now=now, spend=spend_chart(status.budget))


@router.get("/about")
async def about_page(world: TheWorld) -> HTMLResponse:
    async with world.database.snapshot() as connection:
        parameters = await read_parameters(connection)
    return page("about", rules=parameters.committee, agents=(await world.feed.current()).agents)


@router.get("/colophon")
async def colophon_page(world: TheWorld) -> HTMLResponse:
    async with world.database.snapshot() as connection:
        return page(
            "colophon",
            parameters=await read_parameters(connection),
            commit=await read_roster_commit(connection),
            agents=(await list_agents(connection)).agents,
            software=_versions(),
        )


@router.get("/privacy")
async def privacy_page(world: TheWorld) -> HTMLResponse:
    return page(
        "privacy",
        owner=world.settings.observatory,
        providers=sorted({model.provider for model in world.settings.models}),
        answers_per_address=ANSWERS_PER_ADDRESS,
        cookie=COOKIE,
        cookie_days=COOKIE_LIFE.days,
        session_days=SESSION_LIFE.days,
        address_days=ADDRESSES_KEPT.days,
    )


@router.get("/terms")
async def terms_page(world: TheWorld) -> HTMLResponse:
    return page("terms", owner=world.settings.observatory, limits=world.settings.intake)


@router.get("/docs")
async def docs_page(request: Request) -> HTMLResponse:
    return page("docs", api=request.app.openapi())


@router.get("/static/hues.css")
async def hues() -> Response:
    """The content security policy allows no inline style, so each hue is a class."""
    classes = "".join(f".h{hue}{{--hue:{hue}}}" for hue in range(HUE_MAX + 1))
    return Response(classes, media_type="text/css", headers={"cache-control": "max-age=86400"})


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _SOFTWARE}
