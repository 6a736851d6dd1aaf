"""GitHub's REST API for one repository, at the pace that it asks for."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, Final, Self

import httpx2

from contract.errors import Unavailable
from substrate.settings.schema import GitHub
from substrate.settings.values import is_loopback

API_VERSION: Final = "2026-03-10"
PAGE_SIZE: Final = 100
_LIMIT_WAIT_SECONDS: Final = 60
# Its limits are hourly, so a longer wait can only come of a wrong clock.
_LONGEST_WAIT_SECONDS: Final = 3600
_HEALS: Final = "The mirror will catch up by itself."
CHECK_ACCESS: Final = (
    "Check the repository under [github], and that the token may write its contents, pull "
    "requests, commit statuses and issues."
)


class Halted(Unavailable):
    """Nothing else would get through either."""

    def __init__(self, cause: str, remedy: str = _HEALS, wait_seconds: float = 0) -> None:
        super().__init__(cause, remedy)
        self.wait_seconds = wait_seconds


class Refused(Unavailable):
    """Only this act is refused."""

    def __init__(self, cause: str, remedy: str = CHECK_ACCESS) -> None:
        super().__init__(cause, remedy)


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
    def __init__(self, settings: GitHub, token: str, pace: Pace) -> None:
        self._repository = f"/repos/{settings.repository}"
        self._pace = pace
        self._http = httpx2.AsyncClient(
            base_url=settings.api_url,
            headers={
                "Authorization": f"Bearer {token}",
                "Accept": "application/vnd.github+json",
                "X-GitHub-Api-Version": API_VERSION,
                "User-Agent": "human42",
            },
            timeout=pace.timeout_seconds,
            trust_env=not is_loopback(settings.api_url),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._http.aclose()

    async def login(self) -> str:
        return str((await self._send("GET", "/user", ())).body["login"])

    async def default_branch(self) -> str:
        reply = await self._send("GET", self._repository, (404,))
        if reply.status == 404:
            raise Halted("GitHub shows this token no such repository.", CHECK_ACCESS)
        return str(reply.body["default_branch"])

    async def get(self, path: str, **query: str | int) -> Any:
        return (await self._send("GET", self._repository + path, (), params=query)).body

    async def every(self, path: str, **query: str) -> list[Any]:
        """By number, since following a `Link` would send the token wherever it points."""
        found, pages = [], count(1)
        while True:
            found += (page := await self.get(path, **query, per_page=PAGE_SIZE, page=next(pages)))
            if len(page) < PAGE_SIZE:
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
            raise Halted(f"GitHub did not answer ({type(error).__name__}).") from None
        status = response.status_code
        answered = f"GitHub answered {status} to {method} {path}."
        if status in (403, 429) and _is_limit(response):
            raise Halted("GitHub is limiting requests.", wait_seconds=_wait(response.headers))
        if status == 401:
            raise Halted("GitHub does not accept the token.", "Put a new one in the token_file.")
        if response.is_redirect:
            raise Halted("The repository has moved.", "Give its new name under [github].")
        if status >= 500:
            raise Halted(answered)
        if status >= 400 and status not in expected:
            raise Refused(answered)
        try:
            return Reply(status, response.json() if response.content else None)
        except ValueError:
            raise Halted(f"GitHub's answer to {method} {path} is not JSON.") from None


def _is_limit(response: httpx2.Response) -> bool:
    """A 403 is also how it says that the token lacks a permission."""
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
