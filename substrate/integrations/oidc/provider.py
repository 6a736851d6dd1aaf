"""An OpenID provider's endpoints and keys, fetched when first needed and then kept for a while."""

import asyncio
import time
from typing import Annotated, Any, Final

import httpx2
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from pydantic import AfterValidator, BaseModel, ValidationError

from contract.errors import Unavailable
from substrate.settings.values import is_loopback, is_private_route

_TIMEOUT_SECONDS: Final = 5
# So a key that the provider has withdrawn is believed for no longer than this.
_KEPT_SECONDS: Final = 600
REFETCH_SECONDS: Final = 10


class ProviderDown(Unavailable):
    def __init__(self, cause: str = "The identity provider is not answering.") -> None:
        super().__init__(cause, "Try again later. Watching and sending thoughts need no sign-in.")


def _private(address: str) -> str:
    if not is_private_route(address):
        raise ValueError("it is not an https address")
    return address


class Endpoints(BaseModel):
    issuer: str
    authorization_endpoint: Annotated[str, AfterValidator(_private)]
    token_endpoint: Annotated[str, AfterValidator(_private)]
    jwks_uri: Annotated[str, AfterValidator(_private)]
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


class Provider:
    def __init__(self, issuer: str) -> None:
        self.issuer = issuer
        self._endpoints: tuple[float, Endpoints] | None = None
        self._keys: tuple[float, KeySet] | None = None
        self._discovering: asyncio.Task[Endpoints] | None = None

    async def endpoints(self) -> Endpoints:
        if self._endpoints is None or time.monotonic() > self._endpoints[0] + _KEPT_SECONDS:
            return await self.rediscover()
        return self._endpoints[1]

    async def rediscover(self) -> Endpoints:
        """All who ask while a request is under way share its answer."""
        if self._discovering is None or self._discovering.done():
            self._discovering = asyncio.create_task(self._discover())
        self._endpoints = time.monotonic(), await asyncio.shield(self._discovering)
        return self._endpoints[1]

    async def keys(self, wanted: object) -> KeySet:
        """An unknown key may be a new one, so it is looked for, but not at every asking."""
        if self._keys:
            fetched_at, keys = self._keys
            known = any(key.kid == wanted for key in keys)
            if time.monotonic() < fetched_at + (_KEPT_SECONDS if known else REFETCH_SECONDS):
                return keys
        _, published = await self.ask("GET", (await self.endpoints()).jwks_uri)
        try:
            self._keys = time.monotonic(), KeySet.import_key_set(published)
        except (JoseError, LookupError, TypeError, ValueError):
            raise ProviderDown("The identity provider's keys cannot be read.") from None
        return self._keys[1]

    async def ask(self, method: str, url: str, **options: Any) -> tuple[int, Any]:
        """The status, and the JSON that came with it, if any did."""
        proxied = not is_loopback(url)
        try:
            async with httpx2.AsyncClient(timeout=_TIMEOUT_SECONDS, trust_env=proxied) as client:
                response = await client.request(method, url, **options)
        except (httpx2.HTTPError, httpx2.InvalidURL):
            raise ProviderDown from None
        if response.is_server_error or response.status_code == 429:
            raise ProviderDown
        try:
            return response.status_code, response.json()
        except ValueError:
            return response.status_code, None

    async def _discover(self) -> Endpoints:
        address = f"{self.issuer.rstrip('/')}/.well-known/openid-configuration"
        try:
            found = Endpoints.model_validate((await self.ask("GET", address))[1])
        except ValidationError:
            raise ProviderDown("identity.issuer names no OpenID provider on https.") from None
        if found.issuer != self.issuer:
            raise Unavailable(
                f"The identity provider calls itself {found.issuer[:200]!a}.",
                "Write identity.issuer exactly so, with any slash at its end.",
            )
        return found
