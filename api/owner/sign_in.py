"""Signing the owner in, by the identity provider or else by a one-time link, and out again."""

import logging
import re
from datetime import timedelta
from typing import Final, Literal

from fastapi import APIRouter, Request
from fastapi.responses import RedirectResponse

from api.access.owner import COOKIE, PRIVATE, AtConsole, realm_of
from api.cookies import set_cookie
from api.forms import TheForm
from api.signing_in import SignInFlow, signed_out
from api.world import TheWorld, World
from contract.errors import Forbidden, Human42Error, Unauthorized
from contract.events import OwnerSignedIn, OwnerSignedOut
from domains.operations.owner_sessions import LIFE, end_sessions, issue_pass, spend_pass
from substrate.db.log import appending

_FLOW: Final = SignInFlow("/owner/callback", is_owners=True)
# The provider is asked again after this, so an account that it has blocked is soon out.
_VERIFIED_LIFE: Final = timedelta(hours=12)
_CONSOLE_PAGE: Final = re.compile(r"/owner(/(?!sign-in|callback)[a-z0-9-]+){0,3}|/d/[a-z0-9]+")

_log = logging.getLogger(__name__)

router = APIRouter()


@router.get("/owner/sign-in")
async def sign_in(
    world: TheWorld, request: Request, code: str = "", then: str = ""
) -> RedirectResponse:
    if world.oidc:
        return await _FLOW.begin(
            world, request, then if _CONSOLE_PAGE.fullmatch(then) else "/owner"
        )
    async with world.owners_database.transaction() as connection:
        if not await spend_pass(connection, "link", code):
            raise Unauthorized(
                "That link was used already, or is too old.", "Run `human42 sign-in` for another."
            )
    return await _start_session(world, "link", LIFE["session"], "/owner")


@router.get(_FLOW.callback)
async def come_back(world: TheWorld, request: Request) -> RedirectResponse:
    try:
        person, then = await _FLOW.finish(world, request)
    except Human42Error as error:
        _log.warning("a sign-in to the console failed", exc_info=error)
        raise
    if f"{person.issuer} {person.subject}" != realm_of(world):
        _log.warning("someone who is not the owner signed in to the console, and was refused")
        # Only they are shown it, and an owner who is setting up needs it.
        raise Forbidden(
            f"You are {person.subject[:255]!a}, who is not this mind's owner.",
            "If you should be, write that as owner_subject under [identity].",
        )
    response = await _start_session(world, "oidc", _VERIFIED_LIFE, then)
    _FLOW.forget(response)
    return response


async def _start_session(
    world: World, method: Literal["link", "oidc"], life: timedelta, then: str
) -> RedirectResponse:
    async with appending(world.owners_database) as log:
        session = await issue_pass(log.connection, "session", realm_of(world), life)
        await log.append(OwnerSignedIn(method=method))
    response = RedirectResponse(then, 303, PRIVATE)
    set_cookie(response, world, COOKIE, session, life)
    return response


@router.post("/owner/sign-out")
async def sign_out(owner: AtConsole, form: TheForm) -> RedirectResponse:
    async with appending(owner.database) as log:
        if everywhere := bool(form["everywhere"]):
            await end_sessions(log.connection)
        await spend_pass(log.connection, "session", owner.session, realm_of(owner.world))
        await log.append(OwnerSignedOut(everywhere=everywhere))
    return signed_out(owner.world, COOKIE, "/")
