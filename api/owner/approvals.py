"""The console's side of self-change. The engine finds each decision in the log."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse, RedirectResponse

from api.forms import TheForm
from api.owner.access import AtConsole
from api.owner.pages import back_to, console_page
from contract.errors import InvalidRequest
from substrate.store import approvals
from substrate.store.log import appending

_PAGE = "/owner/approvals"

router = APIRouter(prefix=_PAGE)


@router.get("")
async def approvals_page(owner: AtConsole) -> HTMLResponse:
    async with owner.database.snapshot() as connection:
        desk = await approvals.read_desk(connection, owner.world.site)
    return console_page(owner, "approvals", desk=desk)


@router.post("/{thought}/approve")
async def approve(thought: str, owner: AtConsole, form: TheForm) -> RedirectResponse:
    """The form names the commit that its page showed, so that no later one is approved unread."""
    async with appending(owner.database) as log:
        task = await approvals.approve(log, thought, form["commit"])
        if task.kind == "change" and not form["commit"].strip():
            raise InvalidRequest("That names no patch.", "Read it, and approve it from its page.")
    return back_to(_PAGE, "approved" if task.kind == "change" else "accepted")


@router.post("/{thought}/reject")
async def reject(thought: str, owner: AtConsole, form: TheForm) -> RedirectResponse:
    async with appending(owner.database) as log:
        await approvals.reject(log, thought, form["reason"])
    return back_to(_PAGE, "rejected")
