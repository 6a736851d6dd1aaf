"""Takes a browser to the identity provider and back. Whoever signs in, it goes this way."""

import hashlib
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Final

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from itsdangerous import BadData, URLSafeTimedSerializer

from api.cookies import set_cookie
from api.errors import SIGNED_OUT_COOKIE
from api.world import World
from contract.errors import NotFound
from substrate.integrations.oidc.client import Attempt, OidcClient, Person, SignInRefused

_COOKIE: Final = "signing_in"
_LIFE_SECONDS: Final = 600
_SIGNED_OUT_FOR: Final = timedelta(days=30)


@dataclass(frozen=True)
class SignInFlow:
    """The attempt is kept in a signed cookie, so any api process can finish what another began."""

    callback: str
    is_owners: bool

    async def begin(self, world: World, request: Request, then: str) -> RedirectResponse:
        attempt = Attempt(world.site + self.callback)
        # The next person at this browser may be another.
        afresh = SIGNED_OUT_COOKIE in request.cookies
        mfa = self._needs_second_factor(world)
        address = await _client(world).authorization_url(attempt, mfa=mfa, afresh=afresh)
        response = RedirectResponse(address, 303, {"cache-control": "no-store"})
        kept = self._signer(world).dumps([asdict(attempt), then])
        set_cookie(response, world, _COOKIE, kept, timedelta(seconds=_LIFE_SECONDS), self.callback)
        return response

    async def finish(self, world: World, request: Request) -> tuple[Person, str]:
        """Who it is, and where they were going."""
        client, answer = _client(world), request.query_params
        try:
            kept, then = self._signer(world).loads(request.cookies.get(_COOKIE, ""), _LIFE_SECONDS)
        except BadData:
            raise SignInRefused(
                "This browser began no sign-in here in the last ten minutes.",
                f"Begin again at {world.site}.",
            ) from None
        person = await client.identify(
            Attempt(**kept), answer.get("state", ""), answer.get("code", "")
        )
        if self._needs_second_factor(world) and not person.used_mfa:
            raise SignInRefused(
                "That sign-in used no second factor.",
                "Have the identity provider ask for one, and sign in again. If it asks and does "
                "not report that, set second_factor = false under [identity].",
            )
        return person, then

    def forget(self, response: Response) -> None:
        response.delete_cookie(_COOKIE, path=self.callback)
        response.delete_cookie(SIGNED_OUT_COOKIE)

    def _needs_second_factor(self, world: World) -> bool:
        identity = world.settings.identity
        return self.is_owners and identity is not None and identity.second_factor

    def _signer(self, world: World) -> URLSafeTimedSerializer:
        return URLSafeTimedSerializer(
            world.secret, salt=self.callback, signer_kwargs={"digest_method": hashlib.sha256}
        )


def signed_out(world: World, cookie: str, then: str) -> RedirectResponse:
    response = RedirectResponse(then, 303)
    response.delete_cookie(cookie)
    if world.oidc:
        set_cookie(response, world, SIGNED_OUT_COOKIE, "yes", _SIGNED_OUT_FOR)
    return response


def _client(world: World) -> OidcClient:
    if world.oidc is None:
        raise NotFound("This mind has no identity provider.", "Its owner can set one up.")
    return world.oidc
