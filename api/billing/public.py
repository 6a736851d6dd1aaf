"""The public account, the way to Stripe and back, and the refund policy."""

import re
from typing import Annotated, Final
from urllib.parse import urlencode

import httpx2
from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy.ext.asyncio import AsyncConnection

from api.access.account import AccountNeeded, MaybeHolder, stripe_of
from api.access.owner import PRIVATE
from api.render import FOLLOW_SECONDS, page, personal
from api.world import TheWorld, World
from contract import money
from contract.errors import NotFound, Unavailable
from contract.money_views import MoneyView, Shop
from domains.billing import polls
from domains.billing.accounts import reference_of
from domains.billing.payment_outcomes import payment_outcome
from domains.billing.queries import read_balances_micros, read_months, read_runway
from domains.billing.shop import read_shop

_LOOKS_AFTER_PAYING: Final = 36
_METER_DAYS: Final = 30

router = APIRouter(tags=["money"])
pages = APIRouter()


async def shop_of(world: World, connection: AsyncConnection) -> Shop:
    return await read_shop(
        connection, stripe_of(world), world.site, has_accounts=world.has_accounts
    )


@router.get("/v1/money", response_model_exclude_none=True)
async def get_money(world: TheWorld) -> MoneyView:
    """The runway, income and spend by month, the ledger's balances, and the prices."""
    async with world.database.snapshot() as connection:
        return MoneyView(
            runway=await read_runway(connection),
            months=await read_months(connection),
            balances_micros=await read_balances_micros(connection),
            prices_micros=stripe_of(world).prices_micros if world.has_accounts else {},
            shop=await shop_of(world, connection),
        )


@pages.get("/money")
async def money_page(world: TheWorld, holder: MaybeHolder) -> HTMLResponse:
    return page(
        "money/public",
        headers=personal(follow=False),
        view=await get_money(world),
        signed_in=holder is not None,
        meter_days=_METER_DAYS,
        rules=money,
    )


@pages.get("/pay/{link}")
async def pay(link: str, world: TheWorld, holder: MaybeHolder) -> RedirectResponse:
    """Going by way of here is what tells the poller that a payment is likely."""
    if (purpose := stripe_of(world).links.get(link)) is None:
        raise NotFound("This mind has no such payment link.", "Choose one at /money.")
    async with world.database.transaction() as connection:
        shop = await shop_of(world, connection)
        if not any(each.url.endswith(f"/{link}") for each in shop.links):
            raise Unavailable(shop.notice or "That link is not on offer.", "Try again later.")
        address = httpx2.URL((await polls.read_links(connection))[link].url or "")
        if purpose == "credits":
            if not (reference := holder and await reference_of(connection, holder.account)):
                raise AccountNeeded
            address = address.copy_set_param("client_reference_id", reference)
        await polls.expect_payment(connection)
    return RedirectResponse(str(address), 303, PRIVATE)


@pages.get("/thanks")
async def thanks(
    world: TheWorld,
    session: Annotated[str, Query(max_length=500)] = "",
    looks: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    """Where Stripe sends a payer back to. It proves nothing, and only makes the poller look."""
    async with world.database.transaction() as connection:
        outcome = await payment_outcome(
            connection, stripe_of(world), session, has_waited=looks >= _LOOKS_AFTER_PAYING
        )
        if outcome in ("confirming", "unnamed", "unconfirmable"):
            await polls.await_payment(connection)
    headers = dict(PRIVATE)
    if session and outcome in ("confirming", "unconfirmable") and looks < _LOOKS_AFTER_PAYING:
        again = urlencode({"session": session, "looks": looks + 1})
        headers["refresh"] = f"{FOLLOW_SECONDS}; url=/thanks?{again}"
    # Only Stripe's own kind of id is repeated, so that no link can put words on this page.
    reference = session if re.fullmatch(r"cs_\w+", session, re.ASCII) else None
    owner = world.settings.observatory
    return page("money/thanks", headers=headers, outcome=outcome, reference=reference, owner=owner)


@pages.get("/refunds")
async def refunds_page(world: TheWorld) -> HTMLResponse:
    return page("money/refunds", owner=world.settings.observatory, rules=money)
