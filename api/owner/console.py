"""The console's first page: how the mind is, the means to stop it, and private decisions."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse, RedirectResponse

from api.decisions import PER_PAGE, Words
from api.forms import TheForm
from api.owner.access import AtConsole
from api.owner.pages import back_to, console_page
from api.thoughts import Before
from contract import budget_wording
from contract.decisions import NewDecision, NewDocument
from domains.billing.claims import loose_payments, payment_troubles
from domains.operations.queries import standing_refusals
from substrate.control import orders
from substrate.store import decisions
from substrate.store.approvals import count_waiting
from substrate.store.intake import OWNER
from substrate.store.log import appending
from substrate.store.outbox import channel_failures
from substrate.store.recovery import copy_failures
from substrate.store.status import read_status

_DECISIONS_SHOWN = 5

router = APIRouter(prefix="/owner")


@router.get("")
async def overview(owner: AtConsole) -> HTMLResponse:
    async with owner.database.snapshot() as connection:
        listed = await decisions.list_decisions(
            connection, owner.world.site, asker=OWNER, limit=_DECISIONS_SHOWN
        )
        unreached = await channel_failures(connection)
        troubles = await copy_failures(connection) + [
            f"Messages do not reach {channel.name}. {unreached[channel.name]}"
            for channel in owner.world.settings.channels
            if channel.name in unreached
        ]
        troubles += map(budget_wording.refusal, await standing_refusals(connection))
        payments = 0
        if owner.world.settings.stripe:
            payments = len(await loose_payments(connection))
            troubles += await payment_troubles(connection, owner.world.settings.stripe)
        view = await read_status(connection)
        patches, proposals = await count_waiting(connection)
    now = (await owner.world.feed.current()).world
    return console_page(
        owner,
        "overview",
        view=view,
        now=now,
        troubles=troubles,
        waiting=[
            (patches, "patch", "approvals"),
            (proposals, "proposal", "approvals"),
            (payments, "payment", "payments"),
        ],
        decisions=listed.decisions,
    )


@router.get("/decisions")
async def decisions_page(owner: AtConsole, q: Words = "", before: Before = None) -> HTMLResponse:
    async with owner.database.snapshot() as connection:
        listed = await decisions.list_decisions(
            connection, owner.world.site, asker=OWNER, words=q, before=before, limit=PER_PAGE
        )
    return console_page(owner, "decisions", listed=listed, words=q, before=before)


@router.post("/pause")
async def pause(owner: AtConsole, form: TheForm) -> RedirectResponse:
    queue = orders.queue_of(form["queue"] or None)
    length = orders.duration_of(form["for"])
    await orders.pause(owner.database, queue, length)
    return back_to("/owner", "paused")


@router.post("/resume")
async def resume(owner: AtConsole, form: TheForm) -> RedirectResponse:
    """Only the command lifts a kill, so that a stolen session cannot."""
    await orders.end_pause(owner.database, orders.queue_of(form["queue"] or None))
    return back_to("/owner", "resumed")


@router.post("/kill")
async def kill(owner: AtConsole) -> RedirectResponse:
    await orders.kill_from_afar(owner.database, owner.world.folders)
    return back_to("/owner", "killed")


@router.post("/ask")
async def ask(owner: AtConsole, form: TheForm) -> RedirectResponse:
    new = decision_of(form)
    async with appending(owner.database) as log:
        key = f"{form['once']} {new!r}" if form["once"] else None
        decision = await decisions.ask(log, new, key=key)
    return RedirectResponse(f"/d/{decision}", 303)


def decision_of(form: TheForm) -> NewDecision:
    return NewDecision(
        question=form["question"],
        options=[line for line in form["options"].splitlines() if line.strip()],
        context=[NewDocument(name="notes", text=form["notes"])] if form["notes"].strip() else [],
    )
