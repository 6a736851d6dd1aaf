"""Tells the owner from everyone else: by a token, or by a session. An address proves nothing."""

import hmac
from dataclasses import dataclass, field
from typing import Annotated, Final

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from api.cookies import csrf_token, refuse_forged_form
from api.world import TheWorld, World
from contract.errors import Unauthorized
from domains.operations.owner_sessions import holds_pass
from substrate.db.database import Database
from substrate.settings.folders import OWNER_SECRET

COOKIE: Final = "owner"
NOTICE_COOKIE: Final = "notice"
PRIVATE: Final = {"cache-control": "private, no-store", "x-robots-tag": "noindex"}

read_bearer: Final = HTTPBearer(
    auto_error=False, description="What `human42 token` prints, or an API key."
)
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(read_bearer)]


class SignInNeeded(Unauthorized):
    """A browser that gets this is sent on to the identity provider."""


@dataclass(frozen=True)
class Owner:
    """A request that has shown itself to be the owner's."""

    world: World
    # Empty for a program, which came with the token.
    session: str = field(default="", repr=False)
    # The name of what they have just done.
    notice: str = ""

    @property
    def database(self) -> Database:
        return self.world.owners_database

    @property
    def csrf(self) -> str:
        return csrf_token(self.world, self.session)


def realm_of(world: World) -> str:
    """Sessions belong to one, so they end when the identity provider or the owner changes."""
    identity = world.settings.identity
    return f"{identity.issuer} {identity.owner_subject}" if identity else ""


def is_owner_token(world: World, token: str) -> bool:
    # Read each time, so that a new token shuts out the old one at once.
    return hmac.compare_digest(token.encode(), world.folders.secret(OWNER_SECRET).encode())


async def holds_session(world: World, session: str | None) -> bool:
    if not session:
        return False
    async with world.owners_database.autocommit() as connection:
        return await holds_pass(connection, "session", session, realm_of(world))


async def _maybe_owner(request: Request, world: TheWorld, bearer: Bearer) -> Owner | None:
    if bearer:
        return Owner(world) if is_owner_token(world, bearer.credentials) else None
    if not await holds_session(world, session := request.cookies.get(COOKIE, "")):
        return None
    await refuse_forged_form(request, world, session)
    return Owner(world, session, request.cookies.get(NOTICE_COOKIE, ""))


MaybeOwner = Annotated[Owner | None, Depends(_maybe_owner)]


async def the_owner(owner: MaybeOwner, world: TheWorld) -> Owner:
    if owner is None:
        how = "Sign in at /owner" if world.oidc else "Open the link from `human42 sign-in`"
        raise Unauthorized(
            "This is for the mind's owner.", f"{how}, or send `human42 token` as a bearer token."
        )
    return owner


async def at_console(owner: MaybeOwner, world: TheWorld) -> Owner:
    """The token has no second factor, so it opens the console only where nothing else has."""
    if world.oidc and not (owner and owner.session):
        raise SignInNeeded("The console is for the mind's owner.", "Sign in at /owner.")
    return await the_owner(owner, world)


TheOwner = Annotated[Owner, Depends(the_owner)]
AtConsole = Annotated[Owner, Depends(at_console)]
