"""How well the display is understood: visitors' answers, and the signals that come of them."""

from fastapi import APIRouter, Request

from api.origin import refuse_other_sites
from api.request_limits import address_of
from api.world import TheWorld
from contract.signals import LegibilityView, NewAnswer
from domains.changes.legibility import read_legibility
from domains.observatory.answers import bucket_of, count_answer
from domains.roster.renderer import read_renderer_id

router = APIRouter(tags=["observatory"])


@router.post("/v1/answers", status_code=204)
async def send_answer(answer: NewAnswer, request: Request, world: TheWorld) -> None:
    """Says which side a visitor saw win. It counts only under the mind's present renderer."""
    refuse_other_sites(request, world.site)
    async with world.database.transaction() as connection:
        if answer.renderer == await read_renderer_id(connection):
            bucket = bucket_of(world.secret, answer.renderer, address_of(request.scope))
            await count_answer(connection, answer, bucket)


@router.get("/v1/legibility")
async def get_legibility(world: TheWorld) -> LegibilityView:
    """The signals of the mind's present renderer."""
    async with world.database.snapshot() as connection:
        return await read_legibility(connection, await read_renderer_id(connection))
