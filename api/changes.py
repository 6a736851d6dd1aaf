"""The mind's changes to itself, and the way in for a contributor's agent."""

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from api.forms import TheForm
from api.paging import Before
from api.pictures import PictureDigest, picture
from api.render import page, personal
from api.visitors import TheVisitor
from api.world import TheWorld
from contract.tasks import NewContribution
from contract.views import Receipt, ThoughtList
from domains.thoughts.contributions import submission_of
from domains.thoughts.queries import list_thoughts

_CHANGES_PER_PAGE = 10
_FIELDS = ("file", "hook", "name")

router = APIRouter(tags=["changes"])
pages = APIRouter()


@router.get("/v1/changes", response_model_exclude_none=True)
async def get_changes(world: TheWorld, before: Before = None) -> ThoughtList:
    """The changes that have graduated, newest first, each with its task."""
    async with world.database.snapshot() as connection:
        return await list_thoughts(
            connection,
            world.site,
            status=None,
            before=before,
            limit=_CHANGES_PER_PAGE,
            only_changes=True,
        )


@router.post("/v1/contributions", status_code=202)
async def contribute(given: NewContribution, visitor: TheVisitor, response: Response) -> Receipt:
    """Proposes an agent. It is a thought like any other, and counts toward the same limits."""
    async with visitor.world.database.autocommit() as connection:
        submission = await submission_of(connection, given)
    return await visitor.send(submission, response)


@pages.get("/changes")
async def changes_page(world: TheWorld, before: Before = None) -> HTMLResponse:
    return page("changes", listed=await get_changes(world, before), before=before)


@pages.get("/changes/pictures/{digest}.png")
async def merged_picture(world: TheWorld, digest: PictureDigest) -> Response:
    """Not cached for long, since a redaction removes it."""
    return await picture(world.database, digest, "public, max-age=60")


@pages.get("/contribute")
async def contribution_form() -> HTMLResponse:
    return page("contribute", headers=personal(follow=False))


@pages.post("/contribute")
async def contribute_from_form(visitor: TheVisitor, form: TheForm) -> Response:
    response = RedirectResponse("/", 303)
    typed = {name: form[name] for name in _FIELDS}
    given = NewContribution(**typed, sign_off=bool(form["sign_off"]))
    receipt = await contribute(given, visitor, response)
    response.headers["location"] = f"/t/{receipt.id}"
    return response
