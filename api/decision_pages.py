"""A decision's page and reports, and the pages that list decisions."""

from typing import Annotated, Final, Literal

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import Field

from api import decisions as routes
from api.access.owner import PRIVATE, TheOwner
from api.decisions import TheReader, WithWords
from api.forms import TheForm
from api.pages.report import html_report, markdown_report
from api.paging import PER_PAGE, Before, Words
from api.render import page
from api.world import TheWorld
from contract.decisions import NewDecision
from contract.errors import NotFound
from contract.text import Untrusted
from contract.vocabulary import OWNER, SEQ_MAX
from domains.decisions import service
from domains.decisions.context import read_context
from domains.decisions.outcomes import record_outcome
from domains.decisions.published import list_published
from domains.decisions.queries import find_decision, no_such_decision, read_decision

_AROUND_CHARS: Final = 3000
Offset = Annotated[int, Field(ge=0, le=SEQ_MAX)]

router = APIRouter()


@router.get("/decisions")
async def published_page(world: TheWorld, q: Words = "", before: Before = None) -> HTMLResponse:
    async with world.database.snapshot() as connection:
        listed = await list_published(
            connection, world.site, words=q, before=before, limit=PER_PAGE
        )
    return page("decisions", listed=listed, words=q, before=before)


@router.get("/d/{decision}")
async def decision_page(decision: str, reader: TheReader) -> HTMLResponse:
    view = await routes.get_decision(decision, reader, Response())
    owner = reader.owner
    is_own = False
    if owner:
        async with owner.database.snapshot() as connection:
            is_own = (await find_decision(connection, decision)).asker == OWNER
    return page(
        "decision", headers=PRIVATE, decision=view, csrf=owner and owner.csrf, is_own=is_own
    )


@router.get("/d/{decision}/sources/{number}")
async def source_page(
    decision: str, number: Offset, reader: TheReader, start: Offset = 0, end: Offset = 0
) -> HTMLResponse:
    """Only for the asker and the owner, even if the decision is published."""
    if reader.asker is None:
        raise no_such_decision()
    async with reader.database.snapshot() as connection:
        found = (await find_decision(connection, decision)).id
        documents, _ = await read_context(connection, found, by_account=reader.owner is None)
    if number >= len(documents):
        raise NotFound("The decision has no such file.", "Follow a link on its page.")
    text, end = documents[number].text.unquoted, min(max(start, end), start + _AROUND_CHARS)
    first, last = max(start - _AROUND_CHARS, 0), end + _AROUND_CHARS
    return page(
        "source",
        headers=PRIVATE,
        decision=found,
        name=documents[number].name,
        place=documents[number].place_of(start),
        before=Untrusted(text[first:start]),
        cited=Untrusted(text[start:end]),
        after=Untrusted(text[end:last]),
        earlier=max(first - _AROUND_CHARS, 0) if first else None,
        later=min(last + _AROUND_CHARS, len(text)) if last < len(text) else None,
    )


@router.post("/d/{decision}/follow")
async def follow(decision: str, owner: TheOwner, form: TheForm) -> RedirectResponse:
    new = NewDecision(question=form["question"], follows=decision[:100])
    return RedirectResponse(f"/d/{await service.ask_as_owner(owner.database, new)}", 303)


@router.post("/d/{decision}/outcome")
async def outcome(decision: str, owner: TheOwner, form: TheForm) -> RedirectResponse:
    async with owner.database.snapshot() as connection:
        options = (await read_decision(connection, decision, "")).options
    chosen = {str(number): option.unquoted for number, option in enumerate(options)}
    recorded = await record_outcome(owner.database, decision, chosen.get(form["number"], ""))
    return RedirectResponse(f"/d/{recorded}#record", 303)


@router.get("/d/{decision}/report.{kind}")
async def report(decision: str, kind: Literal["md", "html"], reader: TheReader) -> Response:
    view = await routes.get_decision(decision, reader, Response())
    saved = {"content-disposition": f'attachment; filename="decision-{view.id}.{kind}"'}
    if kind == "html":
        return HTMLResponse(html_report(view), headers=PRIVATE | saved)
    return Response(markdown_report(view), headers=PRIVATE | saved, media_type="text/markdown")


@router.get("/d/{decision}/publish")
async def preview_page(decision: str, owner: TheOwner, words: WithWords = None) -> HTMLResponse:
    async with owner.database.snapshot() as connection:
        public = await service.preview(connection, decision, owner.world.site, words=words)
        private = await read_decision(connection, decision, owner.world.site)
    return page("publish", headers=PRIVATE, decision=public, private=private, csrf=owner.csrf)


@router.post("/d/{decision}/publish")
async def publish(decision: str, owner: TheOwner, form: TheForm) -> RedirectResponse:
    words = {"true": True, "false": False}.get(form["words"])
    public = await service.publish(owner.database, decision, owner.world.site, words=words)
    return RedirectResponse(f"/d/{public.id}", 303)


@router.post("/d/{decision}/retry")
async def retry(decision: str, owner: TheOwner) -> RedirectResponse:
    return RedirectResponse(f"/d/{await service.retry(owner.database, decision)}", 303)
