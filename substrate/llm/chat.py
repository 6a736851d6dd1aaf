"""One request to an OpenAI-compatible server: a reply, or a named failure."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Final

import httpx2
import openai

from substrate.llm.failures import NoAnswer
from substrate.llm.server_errors import failure_of, may_have_billed, status_inside
from substrate.settings.models import Provider
from substrate.settings.proxies import require_usable_proxies
from substrate.settings.values import is_loopback

_CONNECT_TIMEOUT_SECONDS: Final = 5
_NO_SUCH_ROUTE: Final = (404, 405)
_DOWN_STATUSES: Final = (502, 503, 504)
_LONGEST_RETRY_AFTER_SECONDS: Final = 86_400
# A local server's key is often a plain word, which an agent must stay free to say.
_SECRET_MIN_CHARS: Final = 12


class ChatServer:
    def __init__(self, provider: Provider, api_key: str | None) -> None:
        self._api_key = api_key or ""
        self._kind = provider.server_kind
        self._timeout_seconds = provider.timeout_seconds
        self._urls = provider.api_urls
        if not is_loopback(provider.base_url):
            require_usable_proxies()
        self._client = openai.AsyncOpenAI(
            base_url=self._urls[0],
            # Given no key, the SDK would take one from the environment.
            api_key=api_key or "none",
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=_CONNECT_TIMEOUT_SECONDS),
            http_client=openai.DefaultAsyncHttpxClient(
                follow_redirects=False,
                # A proxy set in the environment must not come between us and a local server.
                trust_env=not is_loopback(provider.base_url),
            ),
        )

    async def send(self, request: dict[str, Any], queue: str) -> str:
        """The reply's body as it came, since the SDK's types trust servers to be well behaved."""
        try:
            async with asyncio.timeout(self._timeout_seconds):
                response = await self._post(request)
        except TimeoutError:
            raise NoAnswer("timeout", maybe_billed=True) from None
        except openai.APIStatusError as error:
            billed = may_have_billed(error.status_code, self._kind)
            raise self._failure(error.status_code, error.response, maybe_billed=billed) from None
        except openai.APIConnectionError as error:
            unsent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
            raise NoAnswer("unreachable", maybe_billed=not unsent) from None
        if (status := status_inside(response.text)) is not None:
            raise self._failure(status, response, maybe_billed=True)
        secret = self._api_key if len(self._api_key) >= _SECRET_MIN_CHARS else ""
        return _storable(response.text, secret)

    async def answers(self) -> bool:
        """Whether the server is there, which it costs nothing to ask."""
        # OpenRouter's list of models runs to megabytes.
        path = "/key" if self._kind == "openrouter" else "/models"
        try:
            await self._get(path)
        except openai.APIStatusError as error:
            return error.status_code not in _DOWN_STATUSES
        except openai.APIConnectionError:
            return False
        return True

    async def key_is_unlimited(self) -> bool | None:
        """None if the provider does not say."""
        if self._kind == "openrouter":
            with suppress(openai.APIError, ValueError, LookupError, TypeError):
                key = (await self._get("/key")).json()["data"]
                return key["limit"] is None and not key.get("budgets")
        return None

    async def close(self) -> None:
        await self._client.close()

    async def _post(self, request: dict[str, Any]) -> httpx2.Response:
        for url in (urls := self._urls):
            try:
                response = await self._client.post(
                    f"{url}/chat/completions", body=request, cast_to=httpx2.Response
                )
            except openai.APIStatusError as error:
                if error.status_code in _NO_SUCH_ROUTE and url != urls[-1]:
                    continue
                raise
            self._urls = [url]
            break
        return response

    async def _get(self, path: str) -> httpx2.Response:
        return await self._client.get(
            self._urls[0] + path,
            cast_to=httpx2.Response,
            options={"timeout": _CONNECT_TIMEOUT_SECONDS},
        )

    def _failure(self, status: int, response: httpx2.Response, *, maybe_billed: bool) -> NoAnswer:
        return NoAnswer(
            failure_of(status, response.text),
            reply=_storable(response.text, self._api_key),
            maybe_billed=maybe_billed,
            retry_after_seconds=_retry_after_seconds(response.headers.get("retry-after", "")),
        )


def _storable(body: str, secret: str) -> str:
    # Some servers repeat the key, and PostgreSQL cannot store a NUL.
    body = body.replace("\0", "")
    return body.replace(secret, "[key]") if secret else body


def _retry_after_seconds(header: str) -> float:
    seconds = 0.0
    with suppress(ValueError, TypeError, OverflowError):
        if header[:1].isdecimal():
            seconds = float(header)
        else:
            seconds = (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER_SECONDS)
