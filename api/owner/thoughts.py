"""The console's view of every thought, hidden ones too: bans, overturning and redaction."""

from typing import Annotated, Final, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse, RedirectResponse

from api.access.owner import AtConsole
from api.forms import TheForm
from api.owner.pages import back_to, console_page
from api.paging import Before
from api.thoughts import Words
from contract.addresses import id_in
from contract.errors import InvalidRequest
from contract.text import printable
from contract.vocabulary import ThoughtStatus
from domains.privacy import service as privacy
from domains.thoughts.bans import list_bans, unban_sender
from domains.thoughts.queries import list_thoughts, read_thought
from domains.thoughts.service import ban_reach, ban_sender, overturn
from substrate.db.log import appending

_PAGE: Final = "/owner/thoughts"
_THOUGHTS_PER_PAGE: Final = 20

router = APIRouter(prefix="/owner")


@router.get("/thoughts")
async def thoughts_page(
    owner: AtConsole,
    q: Words = "",
    status: Annotated[ThoughtStatus | Literal[""], Query()] = "",
    before: Before = None,
) -> HTMLResponse:
    async with owner.database.snapshot() as connection:
        found = await list_thoughts(
            connection,
            owner.world.site,
            status=status or None,
            before=before,
            limit=_THOUGHTS_PER_PAGE,
            words=q,
            # An id, or the address of a page, finds that thought.
            akin=[id_in(q)],
        )
        bans = await list_bans(connection)
    older = urlencode({"q": q, "status": status, "before": found.next_before})
    return console_page(
        owner,
        "thoughts",
        thoughts=found.thoughts,
        bans=bans,
        words=printable(q),
        chosen=status,
        older=found.next_before and f"{_PAGE}?{older}",
    )


@router.get("/thoughts/{thought}/ban")
async def ban_page(thought: str, owner: AtConsole) -> HTMLResponse:
    async with owner.database.snapshot() as connection:
        reach = await ban_reach(connection, thought)
        shown = [
            await read_thought(connection, each, "") for each in (reach.thought, *reach.waiting)
        ]
    return console_page(owner, "ban", reach=reach, thought=shown[0], waiting=shown[1:])


@router.post("/thoughts/{thought}/ban")
async def ban(thought: str, owner: AtConsole, form: TheForm) -> RedirectResponse:
    if not form["sure"]:
        raise InvalidRequest("Nobody was banned.", "Tick the box to say that you are sure.")
    async with appending(owner.database) as log:
        await ban_sender(log, thought)
    return back_to(_PAGE, "banned")


@router.post("/thoughts/{thought}/unban")
async def unban(thought: str, owner: AtConsole) -> RedirectResponse:
    async with appending(owner.database) as log:
        await unban_sender(log, thought)
    return back_to(_PAGE, "unbanned")


@router.post("/thoughts/{thought}/overturn")
async def overturn_refusal(thought: str, owner: AtConsole) -> RedirectResponse:
    async with appending(owner.database) as log:
        await overturn(log, thought)
    return back_to(_PAGE, "overturned")


@router.get("/redact/{subject}")
async def redaction_page(subject: str, owner: AtConsole) -> HTMLResponse:
    async with owner.database.snapshot() as connection:
        reach = await privacy.reach_of(connection, owner.world.folders.roster, subject)
    return console_page(owner, "redact", reach=reach)


@router.post("/redact/{subject}")
async def redact(subject: str, owner: AtConsole, form: TheForm) -> RedirectResponse:
    if not form["sure"]:
        raise InvalidRequest("Nothing was redacted.", "Tick the box to say that you are sure.")
    done = await privacy.redact(owner.database, owner.world.folders, subject)
    return RedirectResponse(f"/owner/redact/{done.id}", 303)
