"""Tells an account's holder by a session or an API key. Neither is any good as the owner's."""

from dataclasses import dataclass, field
from typing import Annotated, Final

from fastapi import Depends, Request
from sqlalchemy.ext.asyncio import AsyncConnection

from api.access.owner import Bearer
from api.cookies import csrf_token, refuse_forged_form
from api.world import TheWorld, World
from contract.errors import NotFound, Unauthorized
from domains.billing.accounts import account_of_session
from domains.billing.keys import KEY_PREFIX, ApiKey, find_key
from substrate.db.database import Database
from substrate.settings.payments import Stripe

COOKIE: Final = "account"


class AccountNeeded(Unauthorized):
    """A browser that gets this is sent on to the identity provider."""

    def __init__(self) -> None:
        super().__init__("This needs an account.", "Sign in at /account.")


@dataclass(frozen=True)
class AccountHolder:
    world: World
    account: str
    # One of these two, by how they came.
    session: str = field(default="", repr=False)
    key: ApiKey | None = None

    @property
    def database(self) -> Database:
        return self.world.database.acting_for(self.account)

    @property
    def csrf(self) -> str:
        return csrf_token(self.world, self.session)


def stripe_of(world: World) -> Stripe:
    if world.settings.stripe is None:
        raise NotFound("This mind takes no money.", "Watching and sending thoughts are free.")
    return world.settings.stripe


async def signed_in_account(
    request: Request, world: World, connection: AsyncConnection
) -> str | None:
    session = request.cookies.get(COOKIE) if world.has_accounts else None
    return await account_of_session(connection, session) if session else None


async def _maybe_holder(request: Request, world: TheWorld, bearer: Bearer) -> AccountHolder | None:
    if not world.has_accounts:
        return None
    if bearer and bearer.credentials.startswith(KEY_PREFIX):
        async with world.database.autocommit() as connection:
            key = await find_key(connection, bearer.credentials)
        if key is None:
            raise Unauthorized("That API key is unknown, or revoked.", "Make another at /account.")
        return AccountHolder(world, key.account, key=key)
    if bearer or COOKIE not in request.cookies:
        return None
    async with world.database.autocommit() as connection:
        account = await signed_in_account(request, world, connection)
    return AccountHolder(world, account, request.cookies[COOKIE]) if account else None


MaybeHolder = Annotated[AccountHolder | None, Depends(_maybe_holder)]


async def _signed_in(request: Request, holder: MaybeHolder) -> AccountHolder:
    """A key buys decisions, and can do nothing else to its account."""
    if holder is None or holder.key:
        raise AccountNeeded
    await refuse_forged_form(request, holder.world, holder.session)
    return holder


SignedIn = Annotated[AccountHolder, Depends(_signed_in)]
