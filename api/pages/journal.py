"""The journal of every public thought, and the latest published decisions."""

from typing import Annotated, Any, Final, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from api.paging import Before
from api.render import page
from api.thoughts import Words
from api.world import TheWorld
from contract.text import printable
from contract.vocabulary import ThoughtStatus
from domains.decisions.published import list_published
from domains.thoughts.journal import search_thoughts
from domains.thoughts.queries import list_thoughts

THOUGHTS_PER_PAGE: Final = 20
_DECISIONS_SHOWN: Final = 3

router = APIRouter()


@router.get("/journal")
async def journal_page(
    world: TheWorld,
    q: Words = "",
    status: Annotated[ThoughtStatus | Literal[""], Query()] = "",
    before: Before = None,
) -> HTMLResponse:
    akin = await world.memory.akin(q)
    wanted: dict[str, Any] = {
        "status": status or None,
        "limit": THOUGHTS_PER_PAGE,
        "only_public": True,
    }
    async with world.database.snapshot() as connection:
        found = await (
            search_thoughts(connection, world.site, q, after=before, akin=akin, **wanted)
            if printable(q).strip()
            else list_thoughts(connection, world.site, before=before, **wanted)
        )
        published = await list_published(connection, world.site, words=q, limit=_DECISIONS_SHOWN)
    asked = {name: value for name, value in (("q", q), ("status", status)) if value}
    return page(
        "journal",
        thoughts=found.thoughts,
        published=None if status or before is not None else published,
        words=printable(q),
        chosen=status,
        newest=before is not None and f"/journal?{urlencode(asked)}",
        older=found.next_before and f"/journal?{urlencode(asked | {'before': found.next_before})}",
    )
