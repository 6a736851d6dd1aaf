"""Asking for decisions, and reading them: as JSON, as a page or as a report."""

from dataclasses import dataclass
from typing import Annotated, Final, Literal

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from api.money.access import Holder, MaybeHolder
from api.money.buying import buy_decision_by_key
from api.owner.access import PRIVATE, MaybeOwner, Owner, TheOwner, the_owner
from api.pages.render import page
from api.pages.report import html_report, markdown_report
from api.tracing import leads_to_decision
from api.visitors import TheVisitor
from api.world import TheWorld, World
from contract.decisions import DecisionList, DecisionView, NewDecision
from substrate.store import decisions
from substrate.store.database import Database
from substrate.store.intake import OWNER
from substrate.store.log import appending

DECISIONS_PATH: Final = "/v1/decisions"

router = APIRouter(tags=["decisions"])
pages = APIRouter()


@dataclass(frozen=True)
class Reader:
    """The owner, an account's holder or anyone. The database shows each only what is theirs."""

    world: World
    owner: Owner | None = None
    holder: Holder | None = None

    @property
    def database(self) -> Database:
        return (self.owner or self.holder or self.world).database

    @property
    def asker(self) -> str | None:
        return OWNER if self.owner else self.holder.account if self.holder else None


async def _reader(world: TheWorld, owner: MaybeOwner, holder: MaybeHolder) -> Reader:
    return Reader(world, owner) if owner else Reader(world, holder=holder)


TheReader = Annotated[Reader, Depends(_reader)]


@router.post(DECISIONS_PATH, status_code=202, response_model_exclude_none=True)
async def ask(
    reader: TheReader,
    visitor: TheVisitor,
    decision: NewDecision,
    request: Request,
    response: Response,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> DecisionView:
    """Poll its `Location` until `closedAt` appears."""
    if reader.holder:
        asked = await buy_decision_by_key(reader.holder, visitor.sender, decision, idempotency_key)
    else:
        async with appending((await the_owner(reader.owner, reader.world)).database) as log:
            asked = await decisions.ask(log, decision, OWNER, idempotency_key)
    leads_to_decision(request, asked)
    response.headers["Location"] = f"{DECISIONS_PATH}/{asked}"
    return await get_decision(asked, reader, response)


@router.get(DECISIONS_PATH, response_model_exclude_none=True)
async def get_decisions(
    reader: TheReader,
    response: Response,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
) -> DecisionList:
    """Newest first. Your own or, for anyone else, those that were published."""
    response.headers.update(PRIVATE)
    async with reader.database.snapshot() as connection:
        return await decisions.list_decisions(
            connection, reader.world.site, asker=reader.asker, limit=limit
        )


@router.get(DECISIONS_PATH + "/{id}", response_model_exclude_none=True)
async def get_decision(
    id: str,  # noqa: A002
    reader: TheReader,
    response: Response,
) -> DecisionView:
    response.headers.update(PRIVATE)
    async with reader.database.snapshot() as connection:
        view = await decisions.read_decision(connection, id, reader.world.site)
    # A file's name can say as much as its text.
    return view if reader.owner or not view.published else view.model_copy(update={"context": ()})


@router.post(DECISIONS_PATH + "/{id}/publish", response_model_exclude_none=True)
async def publish(id: str, owner: TheOwner, response: Response) -> DecisionView:  # noqa: A002
    """Makes all of it public but its context files, which its remarks may quote."""
    async with appending(owner.database) as log:
        await decisions.publish(log, id)
    return await get_decision(id, Reader(owner.world, owner), response)


@pages.get("/d/{decision}")
async def decision_page(decision: str, reader: TheReader) -> HTMLResponse:
    view = await get_decision(decision, reader, Response())
    owner = reader.owner
    following = {} if view.closed_at else {"refresh": "3"}
    return page("decision", headers=PRIVATE | following, decision=view, csrf=owner and owner.csrf)


@pages.get("/d/{decision}/report.{kind}")
async def report(decision: str, kind: Literal["md", "html"], reader: TheReader) -> Response:
    view = await get_decision(decision, reader, Response())
    saved = {"content-disposition": f'attachment; filename="decision-{view.id}.{kind}"'}
    if kind == "html":
        return HTMLResponse(html_report(view), headers=PRIVATE | saved)
    return Response(markdown_report(view), headers=PRIVATE | saved, media_type="text/markdown")


@pages.post("/d/{decision}/publish")
async def publish_from_form(decision: str, owner: TheOwner) -> RedirectResponse:
    return RedirectResponse(f"/d/{(await publish(decision, owner, Response())).id}", 303)
