"""The model server on an inference host's own loopback, and whether it is busy loading a model."""

import asyncio
import time
from collections.abc import Callable
from typing import Final, Self

import httpx2

from contract.inference import Job

_CONNECT_SECONDS: Final = 5
_RETRY_SECONDS: Final = 0.5
# Ollama unloads a model after five idle minutes.
_STAYS_LOADED_SECONDS: Final = 240


class ServerDown(Exception):
    pass


class ModelServer:
    def __init__(self, url: str, api_key: str | None = None) -> None:
        self._http = httpx2.AsyncClient(
            base_url=url,
            headers={"Content-Type": "application/json"}
            | ({"Authorization": f"Bearer {api_key}"} if api_key else {}),
            # The broker keeps the time, and withdraws a job that takes too long.
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            trust_env=False,
        )
        self._api_key = api_key
        self._last: tuple[str, float] | None = None
        self._seen_up = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._http.aclose()

    @property
    def loaded(self) -> str | None:
        """Most servers load in silence, so only the model that was last used is taken to be in."""
        if self._last and time.monotonic() < self._last[1] + _STAYS_LOADED_SECONDS:
            return self._last[0]
        return None

    async def is_up(self, *, ask_again: bool) -> bool:
        if ask_again or not self._seen_up:
            try:
                await self._http.get("/models", timeout=_CONNECT_SECONDS)
                self._seen_up = True
            except httpx2.TransportError as error:
                # One that is slow to list its models is busy, not gone.
                self._seen_up = isinstance(error, httpx2.ReadTimeout)
        return self._seen_up

    async def complete(self, job: Job, on_loading: Callable[[], None]) -> tuple[int, str]:
        """Only this one path is ever called, whatever the job says."""
        try:
            while _is_loading(response := await self._post(job)):
                self._last = None
                on_loading()
                await asyncio.sleep(_RETRY_SECONDS)
        except httpx2.ConnectError:
            self._last, self._seen_up = None, False
            raise ServerDown from None
        except httpx2.RequestError:
            self._last, self._seen_up = None, False
            return 502, ""
        self._last = job.model, time.monotonic()
        if response.is_error and self._api_key:
            return response.status_code, response.text.replace(self._api_key, "[key]")
        return response.status_code, response.text

    async def _post(self, job: Job) -> httpx2.Response:
        return await self._http.post("/chat/completions", content=job.request)


def _is_loading(response: httpx2.Response) -> bool:
    # Ollama's 503 means a full queue instead.
    return response.status_code == 503 and "loading" in response.text.lower()
