"""A forge's REST API for one repository, at the pace that it asks for."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, Final

import httpx2

from contract.errors import Unavailable
from substrate.settings.forges import ForgeAccess
from substrate.settings.values import is_loopback

_LIMIT_WAIT_SECONDS: Final = 60
# GitHub's limits are hourly, so a longer wait can only come of a wrong clock.
_LONGEST_WAIT_SECONDS: Final = 3600
_HEALS: Final = "It will be tried again."


class Halted(Unavailable):
    """Nothing else would get through either."""

    def __init__(self, cause: str, remedy: str = _HEALS, wait_seconds: float = 0) -> None:
        super().__init__(cause, remedy)
        self.wait_seconds = wait_seconds


class Refused(Unavailable):
    """Only this act is refused."""


def check_access(access: ForgeAccess) -> str:
    return f"Check the settings of {access.section}, and that its token may read and write there."


@dataclass(frozen=True)
class Pace:
    """How long to wait between writes, and for an answer."""

    between_writes_seconds: float = 1
    timeout_seconds: float = 30


@dataclass(frozen=True)
class Reply:
    status: int
    body: Any


class Api:
    def __init__(
        self, forge: str, headers: Mapping[str, str], access: ForgeAccess, token: str, pace: Pace
    ) -> None:
        self.access = access
        self._forge = forge
        self._repository = f"/repos/{access.repository}"
        self._pace = pace
        self._http = httpx2.AsyncClient(
            base_url=access.api_url,
            headers={"Authorization": f"Bearer {token}", "User-Agent": "human42", **headers},
            timeout=pace.timeout_seconds,
            trust_env=not is_loopback(access.api_url),
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    async def login(self) -> str:
        return str((await self._send("GET", "/user", ())).body["login"])

    def refused(self, cause: str) -> Refused:
        return Refused(cause, check_access(self.access))

    async def get(self, path: str, **query: str | int) -> Any:
        return (await self._send("GET", self._repository + path, (), params=query)).body

    async def find(self, path: str) -> Any:
        """None if there is no such thing."""
        return (await self._send("GET", self._repository + path, (404,))).body

    async def every(self, path: str, **query: str | int) -> list[Any]:
        """By page number, since following a `Link` would send the token wherever it points."""
        found, pages = [], count(1)
        # A server may give shorter pages than were asked for, so only an empty one is the last.
        while page := await self.get(path, **query, page=next(pages)):
            found += page
        return found

    async def write(
        self, method: str, path: str, fields: Mapping[str, str] | None = None, *expected: int
    ) -> Reply:
        """`expected` lists the refusals that the caller deals with."""
        await asyncio.sleep(self._pace.between_writes_seconds)
        return await self._send(method, self._repository + path, expected, json=fields)

    async def _send(
        self, method: str, path: str, expected: tuple[int, ...], **options: Any
    ) -> Reply:
        # Neither a reply's words nor a library's are repeated: either may quote the request.
        try:
            response = await self._http.request(method, path, **options)
        except httpx2.HTTPError as error:
            raise Halted(f"{self._forge} did not answer ({type(error).__name__}).") from None
        status = response.status_code
        answered = f"{self._forge} answered {status} to {method} {path}."
        if status in (403, 429) and _is_limit(response):
            raise Halted(
                f"{self._forge} is limiting requests.", wait_seconds=_wait(response.headers)
            )
        if status == 401:
            raise Halted(
                f"{self._forge} does not accept the token.", "Put a new one in the token_file."
            )
        if response.is_redirect:
            raise Halted(
                "The repository has moved.", f"Give its new name to {self.access.section}."
            )
        if status >= 500:
            raise Halted(answered)
        if status >= 400 and status not in expected:
            raise self.refused(answered)
        if status == 404:
            # A proxy's page, perhaps.
            return Reply(status, None)
        try:
            return Reply(status, response.json() if response.content else None)
        except ValueError:
            raise Halted(f"{self._forge}'s answer to {method} {path} is not JSON.") from None


def _is_limit(response: httpx2.Response) -> bool:
    """A 403 is also how GitHub says that the token lacks a permission."""
    return (
        response.status_code == 429
        or "retry-after" in response.headers
        or response.headers.get("x-ratelimit-remaining") == "0"
        or "rate limit" in response.text.lower()
    )


def _wait(headers: Mapping[str, str]) -> float:
    seconds: float = _LIMIT_WAIT_SECONDS
    reset = headers.get("x-ratelimit-reset", "")
    if (after := headers.get("retry-after", "")).isdecimal():
        seconds = int(after)
    elif headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        seconds = int(reset) - time.time()
    return min(seconds, _LONGEST_WAIT_SECONDS)
