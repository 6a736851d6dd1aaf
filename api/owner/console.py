"""The console's first page: how the mind is, the means to stop it, and private decisions."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from api.access.owner import AtConsole
from api.forms import TheForm, decision_of
from api.owner.pages import back_to, console_page
from api.paging import PER_PAGE, Before, Words
from api.sources import source_troubles
from contract.vocabulary import OWNER
from contract.wording import budget_wording
from domains.billing.claims import loose_payments, payment_troubles
from domains.changes.service import count_waiting
from domains.decisions import service as decisions_service
from domains.decisions.queries import list_decisions
from domains.decisions.requests import checked, with_files_read
from domains.decisions.service import fingerprint_of
from domains.operations.calls import standing_refusals
from domains.operations.disk_forecast import read_disk_forecast
from domains.operations.outbox import channel_failures
from domains.operations.recovery import copy_failures
from domains.operations.status import read_status
from domains.world import service as world

_DECISIONS_SHOWN = 5

router = APIRouter(prefix="/owner")


@router.get("")
async def overview(owner: AtConsole) -> HTMLResponse:
    async with owner.database.snapshot() as connection:
        listed = await list_decisions(
            connection, owner.world.site, asker=OWNER, limit=_DECISIONS_SHOWN
        )
        unreached = await channel_failures(connection)
        troubles = await copy_failures(connection) + [
            f"Messages do not reach {channel.name}. {unreached[channel.name]}"
            for channel in owner.world.settings.channels
            if channel.name in unreached
        ]
        troubles += map(budget_wording.refusal, await standing_refusals(connection))
        troubles += await source_troubles(connection, owner.world)
        payments = 0
        if owner.world.settings.stripe:
            payments = len(await loose_payments(connection))
            troubles += await payment_troubles(connection, owner.world.settings.stripe)
        view = await read_status(connection)
        disk = await read_disk_forecast(connection)
        patches, proposals = await count_waiting(connection)
    now = (await owner.world.feed.current()).world
    return console_page(
        owner,
        "overview",
        view=view,
        disk=disk,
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
        listed = await list_decisions(
            connection, owner.world.site, asker=OWNER, words=q, before=before, limit=PER_PAGE
        )
    return console_page(owner, "decisions", listed=listed, words=q, before=before)


@router.post("/pause")
async def pause(owner: AtConsole, form: TheForm) -> RedirectResponse:
    queue = world.queue_of(form["queue"] or None)
    length = world.duration_of(form["for"])
    await world.pause(owner.database, queue, length)
    return back_to("/owner", "paused")


@router.post("/resume")
async def resume(owner: AtConsole, form: TheForm) -> RedirectResponse:
    """Only the command lifts a kill, so that a stolen session cannot."""
    await world.end_pause(owner.database, world.queue_of(form["queue"] or None))
    return back_to("/owner", "resumed")


@router.post("/kill")
async def kill(owner: AtConsole) -> RedirectResponse:
    await world.kill_remotely(owner.database, owner.world.folders)
    return back_to("/owner", "killed")


@router.post("/ask")
async def ask(owner: AtConsole, form: TheForm, request: Request) -> RedirectResponse:
    new = await with_files_read(await decision_of(request))
    key = f"{form['once']} {fingerprint_of(*checked(new))}" if form["once"] else None
    decision = await decisions_service.ask_as_owner(owner.database, new, key)
    return RedirectResponse(f"/d/{decision}", 303)
