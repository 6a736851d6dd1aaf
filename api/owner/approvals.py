"""The console's side of self-change. The engine finds each decision in the log."""

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from api.access.owner import AtConsole
from api.forms import TheForm
from api.owner.pages import back_to, console_page
from api.pictures import PictureDigest, picture
from contract.errors import InvalidRequest
from domains.changes import service as changes
from domains.operations import approvals
from domains.repositories.queries import list_pull_requests
from domains.repositories.service import accept_for
from substrate.db.log import appending

_PAGE = "/owner/approvals"

router = APIRouter(prefix=_PAGE)


@router.get("")
async def approvals_page(owner: AtConsole) -> HTMLResponse:
    listed = owner.world.settings.repositories
    async with owner.database.snapshot() as connection:
        pulls = await list_pull_requests(connection, listed)
        pending = await approvals.read_pending(connection, owner.world.site)
    return console_page(owner, "approvals", pending=pending, pulls=pulls, repositories=listed)


@router.get("/pictures/{digest}.png")
async def any_picture(owner: AtConsole, digest: PictureDigest) -> Response:
    return await picture(owner.database, digest, "private, no-store")


@router.post("/{thought}/approve")
async def approve(thought: str, owner: AtConsole, form: TheForm) -> RedirectResponse:
    """The form names the commit that its page showed, so that no later one is approved unread."""
    if name := form["repository"]:
        async with appending(owner.database) as log:
            await accept_for(log, thought, name, owner.world.settings.repositories)
        return back_to(_PAGE, "commissioned")
    async with appending(owner.database) as log:
        task = await changes.approve(log, thought, form["commit"])
        if task.kind == "change" and not form["commit"].strip():
            raise InvalidRequest("That names no patch.", "Read it, and approve it from its page.")
    return back_to(_PAGE, "approved" if task.kind == "change" else "accepted")


@router.post("/{thought}/reject")
async def reject(thought: str, owner: AtConsole, form: TheForm) -> RedirectResponse:
    async with appending(owner.database) as log:
        await changes.reject(log, thought, form["reason"])
    return back_to(_PAGE, "rejected")
