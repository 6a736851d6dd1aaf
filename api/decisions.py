"""The routes for asking for decisions, reading them and publishing them."""

from dataclasses import dataclass
from typing import Annotated, Final

from fastapi import APIRouter, Depends, Header, Query, Request, Response

from api.access.account import AccountHolder, MaybeHolder
from api.access.owner import PRIVATE, MaybeOwner, Owner, TheOwner, the_owner
from api.billing.buying import buy_decision_by_key
from api.paging import PER_PAGE, Before, Words
from api.tracing import leads_to_decision
from api.visitors import TheVisitor
from api.world import TheWorld, World
from contract.decisions import (
    DecisionList,
    DecisionView,
    NewDecision,
    NewOutcome,
    PublicDecision,
    PublicDecisionList,
)
from contract.errors import NotFound
from contract.text import typed_id
from contract.vocabulary import OWNER
from domains.decisions import service
from domains.decisions.outcomes import record_outcome
from domains.decisions.published import list_published, read_published
from domains.decisions.queries import list_decisions, read_decision
from substrate.db.database import Database
from substrate.waiting import is_set_within

DECISIONS_PATH: Final = "/v1/decisions"

WithWords = Annotated[
    bool | None,
    Query(description="Also the seats' remarks and reasons. Unset, only if it had no context."),
]
WaitSeconds = Annotated[
    int, Query(ge=0, le=25, description="For how many seconds to wait for an open one to close.")
]

router = APIRouter(tags=["decisions"])


@dataclass(frozen=True)
class Reader:
    """The owner, an account's holder or anyone. The database shows each only what is theirs."""

    world: World
    owner: Owner | None = None
    holder: AccountHolder | None = None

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
    """Poll its `Location`, best with `wait`, until `closedAt` appears."""
    if reader.holder:
        asked = await buy_decision_by_key(reader.holder, visitor.sender, decision, idempotency_key)
    else:
        owner = await the_owner(reader.owner, reader.world)
        asked = await service.ask_as_owner(owner.database, decision, idempotency_key)
    leads_to_decision(request, asked)
    response.headers["Location"] = f"{DECISIONS_PATH}/{asked}"
    return await _own(asked, reader, response)


@router.get(DECISIONS_PATH, response_model_exclude_none=True)
async def get_decisions(
    reader: TheReader,
    response: Response,
    q: Words = "",
    before: Before = None,
    limit: Annotated[int, Query(ge=1, le=100)] = PER_PAGE,
) -> DecisionList | PublicDecisionList:
    """Newest first. Your own or, for anyone else, those that were published."""
    response.headers.update(PRIVATE)
    site, asker = reader.world.site, reader.asker
    async with reader.database.snapshot() as connection:
        if asker is None:
            return await list_published(connection, site, words=q, before=before, limit=limit)
        return await list_decisions(
            connection, site, asker=asker, words=q, before=before, limit=limit
        )


@router.get(DECISIONS_PATH + "/{id}", response_model_exclude_none=True)
async def get_decision(
    id: str,  # noqa: A002
    reader: TheReader,
    response: Response,
    wait: WaitSeconds = 0,
) -> DecisionView | PublicDecision:
    response.headers.update(PRIVATE)
    if wait and reader.asker:
        with reader.world.closings.watching(typed_id(id)) as closed:
            if (view := await _visible(id, reader)).closed_at:
                return view
            await is_set_within(closed, wait)
    return await _visible(id, reader)


async def _visible(decision: str, reader: Reader) -> DecisionView | PublicDecision:
    async with reader.database.snapshot() as connection:
        if reader.asker:
            try:
                return await read_decision(connection, decision, reader.world.site)
            except NotFound:
                if reader.owner:
                    raise
        return await read_published(connection, decision, reader.world.site)


@router.get(DECISIONS_PATH + "/{id}/preview", response_model_exclude_none=True)
async def preview(
    id: str,  # noqa: A002
    owner: TheOwner,
    response: Response,
    words: WithWords = None,
) -> PublicDecision:
    """Exactly what publishing it would make public."""
    response.headers.update(PRIVATE)
    async with owner.database.snapshot() as connection:
        return await service.preview(connection, id, owner.world.site, words=words)


@router.post(DECISIONS_PATH + "/{id}/publish", response_model_exclude_none=True)
async def publish(
    id: str,  # noqa: A002
    owner: TheOwner,
    response: Response,
    words: WithWords = None,
) -> DecisionView:
    """Makes it public for good, as its preview shows. Its context files stay private."""
    await service.publish(owner.database, id, owner.world.site, words=words)
    return await _own(id, Reader(owner.world, owner), response)


@router.post(DECISIONS_PATH + "/{id}/retry", status_code=202, response_model_exclude_none=True)
async def retry(id: str, owner: TheOwner, response: Response) -> DecisionView:  # noqa: A002
    """Takes up a decision that failed, from where it stopped."""
    await service.retry(owner.database, id)
    return await _own(id, Reader(owner.world, owner), response)


@router.post(DECISIONS_PATH + "/{id}/outcome", response_model_exclude_none=True)
async def post_outcome(
    id: str,  # noqa: A002
    outcome: NewOutcome,
    owner: TheOwner,
    response: Response,
) -> DecisionView:
    """Records the option that proved right, which changes the weight of each model's votes."""
    await record_outcome(owner.database, id, outcome.option)
    return await _own(id, Reader(owner.world, owner), response)


async def _own(decision: str, reader: Reader, response: Response) -> DecisionView:
    response.headers.update(PRIVATE)
    async with reader.database.snapshot() as connection:
        return await read_decision(connection, decision, reader.world.site)
