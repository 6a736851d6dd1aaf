"""The observatory's front page, and its form."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from api.forms import TheForm
from api.render import page, personal
from api.visitors import TheVisitor, Visitor
from contract.relay import ERASURE_HEADER
from contract.text import Untrusted
from contract.views import ThoughtView
from domains.thoughts.intake import Submission, thought_text
from domains.thoughts.senders import SentThought, own_thoughts

router = APIRouter()


@router.get("/")
async def home(
    visitor: TheVisitor, follow: bool = False, reword: Annotated[str, Query(max_length=100)] = ""
) -> HTMLResponse:
    earlier = await visitor.sending(reword) if reword else None
    state = await visitor.world.feed.current()
    return page(
        "home",
        headers=personal(follow=follow) | {ERASURE_HEADER: state.world.erasure or ""},
        site=visitor.world.site,
        state=state,
        # Stands where the script will put a thought's words.
        blank=Untrusted(" "),
        own=await _own(visitor),
        follow=follow,
        draft=earlier.words.unquoted if earlier and earlier.words else "",
    )


@router.post("/")
async def send_from_form(visitor: TheVisitor, form: TheForm) -> Response:
    return await _send(visitor, Submission(thought_text(form["text"])))


@router.post("/suggest")
async def suggest_from_form(visitor: TheVisitor, form: TheForm) -> Response:
    text = thought_text(form["fix"], "suggestion", "fix")
    return await _send(visitor, Submission(text, "change", about="observatory"))


@router.get("/yours")
async def yours(visitor: TheVisitor) -> HTMLResponse:
    """The part of the front page that its script keeps fresh."""
    return page("yours", headers=personal(follow=False), own=await _own(visitor))


async def _send(visitor: Visitor, submission: Submission) -> Response:
    response = RedirectResponse("/", 303)
    receipt = await visitor.send(submission, response)
    response.headers["location"] = f"/t/{receipt.id}"
    return response


async def _own(visitor: Visitor) -> list[tuple[ThoughtView, SentThought]]:
    if visitor.sender.tokenless:
        return []
    async with visitor.world.database.snapshot() as connection:
        return await own_thoughts(connection, visitor.sender.id, visitor.world.site)
