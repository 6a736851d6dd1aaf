"""OpenID Connect's code flow, with PKCE. It tells who someone is, and not what they may do."""

import hashlib
import hmac
import secrets
from base64 import urlsafe_b64encode
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Final
from urllib.parse import quote

import httpx2
from joserfc import jws, jwt
from joserfc.errors import ClaimError, JoseError

from contract.errors import InvalidRequest, Unauthorized, Unavailable
from substrate.integrations.oidc.provider import Provider

_ALGORITHMS: Final = ("RS256",)
_CLOCK_SKEW_SECONDS: Final = 60
# Auth0 reports a second factor only when it has just asked for one, so no session is reused.
_WITH_MFA: Final = {
    "acr_values": "http://schemas.openid.net/pape/policies/2007/06/multi-factor",
    "prompt": "login",
}
_CLAIM: Final = {
    "iss": "issuer",
    "aud": "audience",
    "azp": "audience",
    "sub": "subject",
    "exp": "time",
    "iat": "time",
    "nbf": "time",
    "nonce": "nonce",
}
_random: Final = partial(secrets.token_urlsafe, 48)


class SignInRefused(Unauthorized):
    def __init__(self, cause: str, remedy: str = "Sign in again.") -> None:
        super().__init__(cause, remedy)


@dataclass(frozen=True, repr=False)
class Attempt:
    """What ties the provider's answer to the browser that asked. Keep it with that browser."""

    redirect_uri: str
    state: str = field(default_factory=_random)
    nonce: str = field(default_factory=_random)
    verifier: str = field(default_factory=_random)


@dataclass(frozen=True, repr=False)
class Person:
    issuer: str
    subject: str
    used_mfa: bool


class OidcClient:
    def __init__(self, issuer: str, client_id: str, secret: Callable[[], str]) -> None:
        self._provider = Provider(issuer)
        self._client_id = client_id
        self._secret = secret

    async def authorization_url(self, attempt: Attempt, *, mfa: bool, afresh: bool = False) -> str:
        challenge = urlsafe_b64encode(hashlib.sha256(attempt.verifier.encode()).digest())
        asked = {
            "response_type": "code",
            "scope": "openid",
            "client_id": self._client_id,
            "redirect_uri": attempt.redirect_uri,
            "state": attempt.state,
            "nonce": attempt.nonce,
            "code_challenge": challenge.rstrip(b"=").decode(),
            "code_challenge_method": "S256",
        }
        # Asked anew each time: sent to a provider that is down, a browser shows its own error.
        endpoint = httpx2.URL((await self._provider.rediscover()).authorization_endpoint)
        asked |= _WITH_MFA if mfa else {"prompt": "login"} if afresh else {}
        return str(endpoint.copy_merge_params(asked))

    async def identify(self, attempt: Attempt, state: str, code: str) -> Person:
        if not hmac.compare_digest(state.encode(errors="replace"), attempt.state.encode()):
            raise SignInRefused("That answer is not to the sign-in that this browser began.")
        if not code:
            raise SignInRefused("The identity provider did not sign you in.")
        claims = await self._verified(await self._redeem(attempt, code), attempt)
        methods = claims.get("amr")
        return Person(claims["iss"], claims["sub"], isinstance(methods, list) and "mfa" in methods)

    def _read_secret(self) -> str:
        try:
            return self._secret()
        except InvalidRequest:
            # Anyone may be reading this, and the cause names a path.
            raise Unavailable(
                "This site cannot read its client secret.", "Its owner can run `human42 doctor`."
            ) from None

    async def _redeem(self, attempt: Attempt, code: str) -> str:
        endpoints = await self._provider.endpoints()
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": attempt.redirect_uri,
            "code_verifier": attempt.verifier,
        }
        login = None
        if "client_secret_post" in endpoints.token_endpoint_auth_methods_supported:
            form |= {"client_id": self._client_id, "client_secret": self._read_secret()}
        else:
            login = quote(self._client_id, safe=""), quote(self._read_secret(), safe="")
        status, body = await self._provider.ask(
            "POST", endpoints.token_endpoint, data=form, auth=login
        )
        told = body if isinstance(body, dict) else {}
        if status == 401 or told.get("error") == "invalid_client":
            raise SignInRefused(
                "The identity provider does not know this site.",
                "Check client_id and client_secret_file under [identity].",
            )
        if status != 200 or not isinstance(token := told.get("id_token"), str):
            raise SignInRefused("The identity provider would not redeem that code.")
        return token

    async def _verified(self, token: str, attempt: Attempt) -> dict[str, Any]:
        try:
            key_id = jws.extract_compact(token.encode()).headers().get("kid")
            claims = jwt.decode(token, await self._provider.keys(key_id), _ALGORITHMS).claims
        except (JoseError, ValueError, TypeError):
            raise SignInRefused("The token does not bear the provider's signature.") from None
        shared = isinstance(audience := claims.get("aud"), list) and len(audience) > 1
        expected = jwt.JWTClaimsRegistry(
            leeway=_CLOCK_SKEW_SECONDS,
            iss={"essential": True, "value": self._provider.issuer},
            aud={"essential": True, "value": self._client_id},
            azp={"essential": shared, "value": self._client_id},
            nonce={"essential": True, "value": attempt.nonce},
            sub={"essential": True},
            exp={"essential": True},
            iat={"essential": True},
        )
        try:
            expected.validate(claims)
        except ClaimError as error:
            raise SignInRefused(
                f"The token's {_CLAIM.get(error.claim, 'content')} is wrong."
            ) from None
        return claims
