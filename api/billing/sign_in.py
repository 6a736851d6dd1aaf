"""Signing a visitor in and out. It shares the owner's identity provider, and nothing else."""

import re
from typing import Final

from fastapi import APIRouter, Request
from fastapi.responses import RedirectResponse

from api.access.account import COOKIE, SignedIn
from api.access.owner import PRIVATE
from api.cookies import set_cookie
from api.signing_in import SignInFlow, signed_out
from api.world import TheWorld
from domains.billing import accounts

_FLOW: Final = SignInFlow("/account/callback", is_owners=False)
# Not a link to Stripe: the price is seen again, signed in, before anyone is sent there.
_OUR_PAGE: Final = re.compile(
    r"/account(/decisions)?|/money|/t/[a-z0-9]{1,20}/spend|/d/[a-z0-9]{1,20}"
)

router = APIRouter(prefix="/account")


@router.get("/sign-in")
async def sign_in(world: TheWorld, request: Request, then: str = "") -> RedirectResponse:
    return await _FLOW.begin(world, request, then if _OUR_PAGE.fullmatch(then) else "/account")


@router.get("/callback")
async def come_back(world: TheWorld, request: Request) -> RedirectResponse:
    person, then = await _FLOW.finish(world, request)
    async with world.database.transaction() as connection:
        session = await accounts.sign_in(connection, person.issuer, person.subject)
    response = RedirectResponse(then, 303, PRIVATE)
    set_cookie(response, world, COOKIE, session, accounts.SESSION_LIFE)
    _FLOW.forget(response)
    return response


@router.post("/sign-out")
async def sign_out(holder: SignedIn) -> RedirectResponse:
    async with holder.database.transaction() as connection:
        await accounts.sign_out(connection, holder.session)
    return signed_out(holder.world, COOKIE, "/money")
