"""The console's page for money in."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse, RedirectResponse

from api.access.account import stripe_of
from api.access.owner import AtConsole
from api.forms import TheForm
from api.owner.pages import back_to, console_page
from domains.billing import claims
from domains.billing.polls import read_polling
from domains.billing.queries import read_runway
from substrate.db.log import appending

router = APIRouter(prefix="/owner/payments")


@router.get("")
async def payments_page(owner: AtConsole) -> HTMLResponse:
    async with owner.database.snapshot() as connection:
        return console_page(
            owner,
            "payments",
            runway=await read_runway(connection),
            polling=await read_polling(connection),
            troubles=await claims.payment_troubles(connection, stripe_of(owner.world)),
            loose=await claims.loose_payments(connection),
            assigned=await claims.assignments(connection),
        )


@router.get("/account")
async def account_page(owner: AtConsole, q: Annotated[str, Query(max_length=200)]) -> HTMLResponse:
    async with owner.database.snapshot() as connection:
        return console_page(owner, "account", found=await claims.look_up_account(connection, q))


@router.post("/{payment}/unassign")
async def unassign(payment: str, owner: AtConsole) -> RedirectResponse:
    async with appending(owner.database) as log:
        await claims.unassign(log, payment)
    return back_to("/owner/payments", "unassigned")


@router.post("/{payment}/assign")
async def assign(payment: str, owner: AtConsole, form: TheForm) -> RedirectResponse:
    async with appending(owner.database) as log:
        await claims.assign(log, payment, form["account"])
    return back_to("/owner/payments", "assigned")


@router.post("/{payment}/value")
async def value(payment: str, owner: AtConsole, form: TheForm) -> RedirectResponse:
    async with appending(owner.database) as log:
        await claims.value(log, payment, form["dollars"])
    return back_to("/owner/payments", "valued")
