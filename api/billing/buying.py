"""Spending credits: on a thought, from its own page, or on a decision, with an API key."""

import json
from collections.abc import Mapping
from typing import Final

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy.ext.asyncio import AsyncConnection

from api.access.account import AccountHolder, MaybeHolder, SignedIn, stripe_of
from api.access.owner import PRIVATE
from api.forms import TheForm
from api.render import page
from api.visitors import TheVisitor
from api.world import TheWorld
from contract.decisions import NewDecision
from contract.errors import InvalidRequest, PaymentRequired, Unauthorized
from contract.money import Item
from contract.vocabulary import SPEECH_MAX_CHARS
from domains.billing import availability, orders
from domains.billing.accounts import read_balance_micros
from domains.billing.keys import ApiKey
from domains.billing.orders import Purchase
from domains.billing.statement import read_orders
from domains.decisions.requests import with_files_read
from domains.thoughts.bans import hold_to_bans
from domains.thoughts.queries import find_thought, read_thought
from domains.thoughts.visitors import Sender
from substrate.db.texts import new_id

_TYPED: Final = ("text", "question", "options", "notes", "files")

pages = APIRouter()


def agreed_micros(form: Mapping[str, str]) -> int:
    """Every form that spends carries the price that stood on it."""
    if not (form["price"].isdecimal() and len(form["price"]) < 20):
        raise InvalidRequest("That form names no price.", "Reload its page, and try again.")
    return int(form["price"])


def purchase_of(holder: AccountHolder, item: Item, form: Mapping[str, str]) -> Purchase:
    """A second click buys nothing more. Going back and sending other words does."""
    price = stripe_of(holder.world).prices_micros[item]
    once = json.dumps([form["once"] or new_id(), *(form[name] for name in _TYPED)])
    return Purchase(holder.account, item, price, agreed_micros(form), once)


async def read_for_buyer(holder: AccountHolder, new: NewDecision) -> NewDecision:
    """Anybody can open an account, so files are read only for one that has paid."""
    if all(each.data is None for each in new.context):
        return new
    async with holder.database.snapshot() as connection:
        if not await orders.has_had_credit(connection, holder.account):
            raise PaymentRequired("The account has no credits.", "Buy some at /account.")
    return await with_files_read(new)


async def buy_decision_by_key(
    holder: AccountHolder, sender: Sender, new: NewDecision, once: str | None
) -> str:
    _key_of(holder)
    new = await read_for_buyer(holder, new)
    async with holder.database.transaction() as connection:
        return await buy_read_decision(connection, holder, sender, new, once)


async def buy_read_decision(
    connection: AsyncConnection,
    holder: AccountHolder,
    sender: Sender,
    new: NewDecision,
    once: str | None,
) -> str:
    """For a request that `read_for_buyer` has returned."""
    key, price = _key_of(holder), stripe_of(holder.world).prices_micros["decision"]
    purchase = Purchase(holder.account, "decision", price, key.price_micros, once or new_id())
    await hold_to_bans(connection, sender, holder.account)
    return await orders.buy_decision(connection, purchase, new, key)


def _key_of(holder: AccountHolder) -> ApiKey:
    if holder.key is None:
        raise Unauthorized("This route takes an API key.", "Make one at /account.")
    return holder.key


@pages.get("/t/{thought}/spend")
async def spend_page(thought: str, world: TheWorld, holder: MaybeHolder) -> HTMLResponse:
    holder = holder if holder and holder.session else None
    async with (holder or world).database.snapshot() as connection:
        row = await find_thought(connection, thought)
        objections = {
            "front": await availability.objection_to_front(connection, row),
            "remark": await availability.objection_to_remark(connection, row),
        }
        return page(
            "money/spend",
            headers=PRIVATE,
            thought=await read_thought(connection, row.id, world.site),
            prices=stripe_of(world).prices_micros,
            objections=objections,
            csrf=holder and holder.csrf,
            balance=holder and await read_balance_micros(connection, holder.account),
            bought=await read_orders(connection, holder.account, row.id) if holder else [],
            longest=SPEECH_MAX_CHARS,
        )


@pages.post("/t/{thought}/spend")
async def spend(thought: str, holder: SignedIn, visitor: TheVisitor, form: TheForm) -> Response:
    async with holder.database.transaction() as connection:
        await hold_to_bans(connection, visitor.sender, holder.account)
        found = (await find_thought(connection, thought)).id
        if form["item"] == "front":
            await orders.buy_front(connection, purchase_of(holder, "front", form), found)
        elif form["item"] == "remark":
            purchase = purchase_of(holder, "remark", form)
            await orders.buy_remark(connection, purchase, found, form["text"])
        else:
            raise InvalidRequest("That is not for sale.", "Reload the page, and try again.")
    return RedirectResponse(f"/t/{found}/spend", 303)
