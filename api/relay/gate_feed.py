"""The gate's copy of the live feed. To the api, all the relays together are one observer."""

import asyncio
import json
import logging
import time
from typing import Final

import httpx2
from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from api.live.hub import Hub, state_after
from api.live.serving import LIVE_PATH, SNAPSHOT_PATH
from contract.relay import PAGE_MAX_BYTES
from substrate.waiting import is_set_within

_WANTED_SECONDS: Final = 30
_PING_SECONDS: Final = 2
_PATIENCE_SECONDS: Final = 5

_log = logging.getLogger(__name__)


class GateFeed:
    """Follows the api, for as long as some relay asks."""

    def __init__(self, api_url: str) -> None:
        self.hub = Hub()
        self.following = False
        self._api_url = api_url
        self._asked_at = float("-inf")
        self._moved = asyncio.Event()

    async def wait_past(self, stream: str | None, after: int | None, seconds: float) -> None:
        """Returns at once if there is news for a relay that has got that far."""
        self._asked_at = time.monotonic()
        if not self.following or (stream, after) == (self.hub.stream, self.hub.seq):
            await is_set_within(self._moved, seconds)

    async def follow(self) -> None:
        """Returns when the api goes away, is crowded, or is no longer needed."""
        polled = False
        try:
            if self._is_wanted() and not await self._listen():
                await self._poll()
                polled = True
        except (OSError, WebSocketException, httpx2.HTTPError):
            if self.following:
                _log.warning("the api's feed was lost")
        finally:
            if self.following and not polled:
                self._tell(following=False)

    def _is_wanted(self) -> bool:
        return time.monotonic() < self._asked_at + _WANTED_SECONDS

    async def _listen(self) -> bool:
        async with connect(
            f"ws{self._api_url.removeprefix('http')}{LIVE_PATH}",
            proxy=None,
            compression=None,
            max_size=PAGE_MAX_BYTES,
            open_timeout=_PATIENCE_SECONDS,
            ping_interval=_PING_SECONDS,
            ping_timeout=_PATIENCE_SECONDS,
            close_timeout=0,
        ) as socket:
            async for text in socket:
                if (message := json.loads(text))["type"] == "crowded":
                    return False
                self.hub.publish(state_after(self.hub.state, message))
                self._tell(following=True)
                if not self._is_wanted():
                    break
        return True

    async def _poll(self) -> None:
        async with httpx2.AsyncClient(trust_env=False, timeout=_PATIENCE_SECONDS) as http:
            answer = await http.get(f"{self._api_url}{SNAPSHOT_PATH}")
        self.hub.publish(answer.raise_for_status().json()["state"])
        self._tell(following=True)

    def _tell(self, *, following: bool) -> None:
        self.following = following
        self._moved.set()
        self._moved = asyncio.Event()
