"""A decision's page and reports, and the pages that list decisions."""

from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from api import decisions as routes
from api.access.owner import PRIVATE, TheOwner
from api.decisions import TheReader, WithWords
from api.forms import TheForm
from api.pages.report import html_report, markdown_report
from api.paging import PER_PAGE, Before, Words
from api.render import page
from api.world import TheWorld
from domains.decisions import service
from domains.decisions.published import list_published
from domains.decisions.queries import read_decision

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
    return page("decision", headers=PRIVATE, decision=view, csrf=owner and owner.csrf)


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
