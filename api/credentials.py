"""Whether a request comes from the owner or an account holder, before its body has been read."""

from contextlib import suppress

from fastapi import Request
from starlette.types import Scope

from api.access.account import signed_in_account
from api.access.owner import COOKIE, holds_session, is_owner_token, read_bearer
from api.world import World
from domains.billing.keys import KEY_PREFIX, find_key
from substrate.db.connecting import DatabaseUnavailable


async def is_signed_in(world: World, scope: Scope) -> bool:
    request = Request(scope)
    # A proxy in front may have the browser send a password of its own, which is no token.
    bearer = await read_bearer(request)
    token = bearer and bearer.credentials
    if token and not token.startswith(KEY_PREFIX):
        return is_owner_token(world, token)
    if not token and not request.cookies:
        return False
    with suppress(DatabaseUnavailable):
        if await holds_session(world, request.cookies.get(COOKIE)):
            return True
        async with world.database.autocommit() as connection:
            if token:
                return await find_key(connection, token) is not None
            return await signed_in_account(request, world, connection) is not None
    return False
