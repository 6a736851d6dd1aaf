"""Sending and reading thoughts."""

from typing import Annotated, Literal

from fastapi import APIRouter, Header, Query, Response

from api.paging import Before
from api.visitors import TheVisitor
from api.world import TheWorld
from contract.text import printable
from contract.views import NewThought, Receipt, Recollections, ThoughtList, ThoughtView
from contract.vocabulary import THOUGHT_MAX_CHARS, ThoughtStatus
from domains.thoughts.intake import Submission
from domains.thoughts.journal import search_thoughts
from domains.thoughts.queries import list_thoughts, read_thought

RELATED_SHOWN = 5

Words = Annotated[str, Query(max_length=200, description="Words in a thought or its debate.")]

router = APIRouter(tags=["thoughts"])


@router.post("/v1/thoughts", status_code=202)
async def send_thought(
    thought: NewThought,
    visitor: TheVisitor,
    response: Response,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> Receipt:
    """Hands the mind a thought. Repeating a request with its Idempotency-Key sends it once."""
    receipt = await visitor.send(Submission.of(thought, idempotency_key), response)
    response.headers["Location"] = f"/v1/thoughts/{receipt.id}"
    return receipt


@router.get("/v1/thoughts", response_model_exclude_none=True)
async def get_thoughts(
    world: TheWorld,
    status: ThoughtStatus | None = None,
    q: Words = "",
    before: Before = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    order: Literal["newest", "best"] = "newest",
) -> ThoughtList:
    """A thought that is refused or not yet moderated comes without its text."""
    akin = await world.memory.akin(q)
    async with world.database.snapshot() as connection:
        if order == "best" and printable(q).strip():
            return await search_thoughts(
                connection, world.site, q, status=status, after=before, limit=limit, akin=akin
            )
        return await list_thoughts(
            connection, world.site, status=status, before=before, limit=limit, words=q, akin=akin
        )


@router.get("/v1/recall", response_model_exclude_none=True)
async def recall(
    world: TheWorld,
    q: Annotated[str, Query(min_length=1, max_length=THOUGHT_MAX_CHARS)],
    limit: Annotated[int, Query(ge=1, le=50)] = 10,
) -> Recollections:
    """Past verdicts, the nearest in meaning first."""
    return await world.memory.recall(q, limit)


@router.get("/v1/thoughts/{id}/related", response_model_exclude_none=True)
async def get_related(id: str, world: TheWorld) -> Recollections:  # noqa: A002
    """Thoughts on the same subject. An idea's opposite is as near to it as its twin."""
    return await world.memory.related(id, RELATED_SHOWN)


@router.get("/v1/thoughts/{id}", response_model_exclude_none=True)
async def get_thought(id: str, world: TheWorld) -> ThoughtView:  # noqa: A002
    """`votes` appears once the ballot has been revealed."""
    async with world.database.snapshot() as connection:
        return await read_thought(connection, id, world.site)


@router.delete("/v1/thoughts/{id}", response_model_exclude_none=True)
async def withdraw_thought(id: str, visitor: TheVisitor) -> ThoughtView:  # noqa: A002
    """Takes a thought back before it is seated. Needs the cookie that sending it gave."""
    await visitor.withdraw(id)
    return await get_thought(id, visitor.world)
