"""An account's own page: its balance, history, thoughts, decisions and keys, and the way out."""

import hmac
import json
from typing import Final

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

from api.access.account import COOKIE, AccountNeeded, MaybeHolder, SignedIn, stripe_of
from api.access.owner import PRIVATE
from api.billing.buying import agreed_micros, purchase_of, read_for_buyer
from api.billing.public import shop_of
from api.forms import TheForm, decision_of
from api.paging import Before, Words
from api.render import page
from api.signing_in import signed_out
from api.visitors import TheVisitor
from contract import money
from contract.errors import InvalidRequest
from contract.money_views import Balance
from domains.billing import accounts, keys, orders, service
from domains.billing.statement import read_own_files, read_statement
from domains.decisions.queries import list_decisions
from domains.thoughts.bans import hold_to_bans
from substrate.db.texts import new_id

_SHOWN: Final = 20

router = APIRouter(tags=["money"])
pages = APIRouter(prefix="/account")


@router.get("/v1/account")
async def get_account(holder: MaybeHolder, response: Response) -> Balance:
    """The balance of the account whose API key this is."""
    if holder is None:
        raise AccountNeeded
    response.headers.update(PRIVATE)
    async with holder.database.snapshot() as connection:
        balance = await accounts.read_balance_micros(connection, holder.account)
    return Balance(account=holder.account, balance_micros=balance)


@pages.get("")
async def account_page(holder: SignedIn) -> HTMLResponse:
    world = holder.world
    async with holder.database.snapshot() as connection:
        return page(
            "money/account",
            headers=PRIVATE,
            statement=await read_statement(connection, holder.account, world.site, _SHOWN),
            shop=await shop_of(world, connection),
            price=stripe_of(world).prices_micros["decision"],
            csrf=holder.csrf,
            shown=_SHOWN,
            rules=money,
        )


@pages.get("/decisions")
async def decisions_page(holder: SignedIn, q: Words = "", before: Before = None) -> HTMLResponse:
    async with holder.database.snapshot() as connection:
        listed = await list_decisions(
            connection,
            holder.world.site,
            asker=holder.account,
            words=q,
            before=before,
            limit=_SHOWN,
        )
    return page("money/decisions", headers=PRIVATE, listed=listed, words=q, before=before)


@pages.post("/ask")
async def ask(
    holder: SignedIn, visitor: TheVisitor, form: TheForm, request: Request
) -> RedirectResponse:
    new = await read_for_buyer(holder, await decision_of(request))
    async with holder.database.transaction() as connection:
        await hold_to_bans(connection, visitor.sender, holder.account)
        purchase = purchase_of(holder, "decision", form)
        decision = await orders.buy_decision(connection, purchase, new)
    return RedirectResponse(f"/d/{decision}", 303)


@pages.post("/keys")
async def make_key(holder: SignedIn, visitor: TheVisitor, form: TheForm) -> HTMLResponse:
    price = min(agreed_micros(form), stripe_of(holder.world).prices_micros["decision"])
    # Worked out from the form, so that reloading this page shows the same key and makes no other.
    sending = json.dumps(
        ["key", holder.session, form["once"] or new_id(), form["name"], form["quota"]]
    )
    key = (
        keys.KEY_PREFIX
        + hmac.new(holder.world.secret.encode(), sending.encode(), "sha256").hexdigest()
    )
    async with holder.database.transaction() as connection:
        await hold_to_bans(connection, visitor.sender, holder.account)
        await keys.make_key(connection, holder.account, form["name"], form["quota"], price, key)
    return page("money/key", headers=PRIVATE, key=key, site=holder.world.site)


@pages.post("/keys/{key}/revoke")
async def revoke_key(key: str, holder: SignedIn) -> RedirectResponse:
    await service.revoke_key(holder.database, holder.world.folders, holder.account, key)
    return RedirectResponse("/account#keys", 303)


@pages.get("/export.json")
async def export(holder: SignedIn) -> JSONResponse:
    async with holder.database.snapshot() as connection:
        statement = await read_statement(connection, holder.account, holder.world.site, None)
        files = await read_own_files(connection)
    saved = {"content-disposition": 'attachment; filename="human42-account.json"'}
    return JSONResponse(statement.wire() | {"contextFiles": files}, headers=PRIVATE | saved)


@pages.post("/delete")
async def delete(holder: SignedIn, form: TheForm) -> RedirectResponse:
    if not form["sure"]:
        raise InvalidRequest("Nothing was deleted.", "Tick the box, if you are sure.")
    unsettled = await service.delete_account(holder.database, holder.world.folders, holder.account)
    return signed_out(
        holder.world, COOKIE, f"/account/deleted{'?unsettled=true' if unsettled else ''}"
    )


@pages.get("/deleted")
async def deleted(unsettled: bool = False) -> HTMLResponse:
    return page("money/deleted", headers=PRIVATE, unsettled=unsettled)
