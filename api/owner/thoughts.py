"""The console's view of every thought, hidden ones too: bans, overturning and redaction."""

from typing import Annotated, Final, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse, RedirectResponse

from api.forms import TheForm
from api.owner.access import AtConsole
from api.owner.pages import back_to, console_page
from api.thoughts import Before, Words
from contract.errors import InvalidRequest, NotFound
from contract.text import printable
from contract.vocabulary import ThoughtStatus
from substrate.archive.pieces import read_world_id
from substrate.archive.tombstones import remember_tombstones
from substrate.store import redaction
from substrate.store.bans import ban_sender, list_bans, unban_sender
from substrate.store.decisions import read_decision
from substrate.store.log import appending
from substrate.store.recourse import overturn
from substrate.store.thoughts import list_thoughts, read_thought

_PAGE: Final = "/owner/thoughts"
_THOUGHTS_PER_PAGE: Final = 20

router = APIRouter(prefix="/owner")


@router.get("/thoughts")
async def thoughts_page(
    owner: AtConsole,
    q: Words = "",
    status: Annotated[ThoughtStatus | Literal[""], Query()] = "",
    before: Before = None,
    done: str = "",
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
            akin=[printable(q).strip().rpartition("/")[2].lower()],
        )
        bans = await list_bans(connection)
    older = urlencode({"q": q, "status": status, "before": found.next_before})
    return console_page(
        owner,
        "thoughts",
        done,
        thoughts=found.thoughts,
        bans=bans,
        words=printable(q),
        chosen=status,
        older=found.next_before and f"{_PAGE}?{older}",
    )


@router.post("/thoughts/{thought}/ban")
async def ban(thought: str, owner: AtConsole) -> RedirectResponse:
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
        try:
            thought = await read_thought(connection, subject, "")
            subject, words = thought.id, thought.text
        except NotFound:
            decision = await read_decision(connection, subject, "")
            subject, words = decision.id, decision.question
    return console_page(owner, "redact", subject=subject, words=words)


@router.post("/redact/{subject}")
async def redact(subject: str, owner: AtConsole, form: TheForm) -> RedirectResponse:
    if not form["sure"]:
        raise InvalidRequest("Nothing was redacted.", "Tick the box to say that you are sure.")
    await redaction.redact(owner.database, subject)
    async with owner.database.glance() as connection:
        world = await read_world_id(connection)
        entombed = await redaction.read_tombstones(connection)
    try:
        remember_tombstones(owner.world.folders, world, entombed)
    except OSError:
        return back_to(_PAGE, "redacted-here")
    return back_to(_PAGE, "redacted")
