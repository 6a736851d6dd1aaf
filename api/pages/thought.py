"""A thought's permanent page."""

import asyncio
from dataclasses import dataclass

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from api.origin import refuse_other_sites
from api.pages.share_image import draw_share_image
from api.render import page, personal
from api.thoughts import RELATED_SHOWN
from api.visitors import TheVisitor
from api.world import TheWorld
from contract.chain import commitment_source, sha256_hex, text_digest
from contract.views import VoteView
from domains.observatory.queries import lines_of
from domains.roster.queries import read_hues
from domains.thoughts.memory import read_remembered
from domains.thoughts.queries import read_thought

router = APIRouter()

# Drawing is CPU work, and one at a time leaves room for the observers.
_easel = asyncio.Semaphore()


@dataclass(frozen=True)
class Proof:
    """What a reader needs in order to check one vote against its commitment."""

    source: str
    holds: bool


def check(ballot: str, vote: VoteView) -> Proof:
    """Works the commitment out again from the very words and stance that the page shows."""
    digest = vote.rationale_digest
    if vote.rationale and vote.rationale_salt:
        digest = text_digest(vote.rationale_salt, vote.rationale)
    source = commitment_source(
        ballot=ballot,
        agent=vote.agent,
        stance=vote.stance,
        forecast=vote.forecast,
        rationale_digest=digest,
        salt=vote.salt,
    )
    return Proof(source.decode(), sha256_hex(source) == vote.commitment)


@router.get("/t/{thought}")
async def thought_page(thought: str, visitor: TheVisitor, follow: bool = False) -> HTMLResponse:
    world = visitor.world
    async with world.database.snapshot() as connection:
        view = await read_thought(connection, thought, world.site)
        hues = await read_hues(connection)
        ids = [each for committee in view.committees for each in committee.recalled]
        recalled = {each.thought: each for each in await read_remembered(connection, ids)}
    if (sending := await visitor.sending(view.id)) and view.verdict:
        await visitor.has_seen_end(view.id)
    return page(
        "thought",
        headers=personal(follow=follow and view.closed_at is None),
        thought=view,
        sending=sending,
        hues=hues,
        recalled=recalled,
        related=(await world.memory.related(view.id, RELATED_SHOWN)).thoughts,
        follow=follow,
        check=check,
        lines_of=lines_of,
    )


@router.post("/t/{thought}/withdraw")
async def withdraw_from_form(thought: str, visitor: TheVisitor) -> RedirectResponse:
    await visitor.withdraw(thought)
    return RedirectResponse(visitor.request.url_for("thought_page", thought=thought).path, 303)


@router.post("/t/{thought}/dismiss")
async def dismiss(thought: str, visitor: TheVisitor) -> RedirectResponse:
    refuse_other_sites(visitor.request, visitor.world.site)
    await visitor.has_seen_end(thought)
    return RedirectResponse("/", 303)


@router.get("/t/{thought}/share.png")
async def share_image(thought: str, world: TheWorld) -> Response:
    async with world.database.snapshot() as connection:
        view = await read_thought(connection, thought, world.site)
    async with _easel:
        image = await asyncio.to_thread(draw_share_image, view)
    # Briefly, so that no cache shows its words for long after a redaction.
    kept = {"cache-control": "public, max-age=30, must-revalidate"} if view.verdict else None
    return Response(image, media_type="image/png", headers=kept)
