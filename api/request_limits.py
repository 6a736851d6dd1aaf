"""Limits that hold before a route sees a request."""

import ipaddress
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Final

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.errors import error_response
from api.form_posts import is_form
from contract.errors import RateLimited, TooLarge

# The longest thought, with every character written as an escaped surrogate pair, still fits.
BODY_MAX_BYTES: Final = 32_768
# A form that is far too long must still be read, so that its words can be given back.
FORM_MAX_BYTES: Final = 512_000
# For the owner and for account holders, whose decisions bring their context.
SIGNED_IN_MAX_BYTES: Final = 60_000_000


def address_of(scope: Scope) -> str:
    """One household holds a whole IPv6 /64, so that counts as one address."""
    host = scope["client"][0] if scope.get("client") else ""
    try:
        address = ipaddress.IPv6Address(host.partition("%")[0])
    except ValueError:
        return host
    return str(address.ipv4_mapped or ipaddress.IPv6Network((address, 64), strict=False))


class RequestLimits:
    """Refuses a body that is too large, and too many connections from one address."""

    def __init__(
        self,
        app: ASGIApp,
        connections_per_address: int,
        is_signed_in: Callable[[Scope], Awaitable[bool]],
    ) -> None:
        self._is_signed_in = is_signed_in
        self._app = app
        self._most = connections_per_address
        self._inside: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        address = address_of(scope)
        if self._inside[address] >= self._most:
            crowded = RateLimited(
                f"One address may have {self._most} connections open at once.",
                "Close some, or wait for them to finish.",
                retry_after_seconds=1,
            )
            return await error_response(crowded, scope)(scope, receive, send)
        self._inside[address] += 1
        try:
            inside = self._admit if scope["type"] == "http" else self._app
            await inside(scope, receive, send)
        finally:
            self._inside[address] -= 1
            if not self._inside[address]:
                del self._inside[address]

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        most_bytes = FORM_MAX_BYTES if is_form(scope) else BODY_MAX_BYTES

        async def is_over(size: int) -> bool:
            nonlocal most_bytes
            if most_bytes < min(size, SIGNED_IN_MAX_BYTES) and await self._is_signed_in(scope):
                most_bytes = SIGNED_IN_MAX_BYTES
            return size > most_bytes

        headers = Headers(scope=scope)
        too_large = await is_over(int(headers.get("content-length", 0)))
        messages: list[Message] = []
        size = 0
        # A chunked body declares no length, so it is counted as it comes.
        while not too_large and (not messages or messages[-1].get("more_body")):
            messages.append(await receive())
            size += len(messages[-1].get("body", b""))
            too_large = await is_over(size)
        if too_large:
            is_unknown = "authorization" in headers and not await self._is_signed_in(scope)
            remedy = "A longer one needs a valid token." if is_unknown else "Send a shorter one."
            error = TooLarge(f"The request is over {most_bytes:,} bytes.", remedy)
            refusal = error_response(error, scope)
            # Otherwise the server would go on reading the body, to reach the next request.
            refusal.headers["connection"] = "close"
            return await refusal(scope, receive, send)

        async def replay() -> Message:
            return messages.pop(0) if messages else await receive()

        await self._app(scope, replay, send)
