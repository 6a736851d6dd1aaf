"""A relay's two calls to the gate."""

import asyncio
import logging
from typing import Final, NoReturn

import grpc

from api.live.feed import DIFF_SECONDS
from api.relay.picture import Picture
from contract.relay import FOLLOW_SECONDS, News, PageHead
from substrate.gate import protocol

_FOLLOW_TIMEOUT_SECONDS: Final = 5 * FOLLOW_SECONDS
_PAGE_TIMEOUT_SECONDS: Final = 10
_RETRY_SECONDS: Final = 1

_log = logging.getLogger(__name__)


class Link:
    """Outlives its channel, so that a renewed certificate costs no observer and no page."""

    def __init__(self, picture: Picture) -> None:
        self._picture = picture
        self._channel: grpc.aio.Channel | None = None

    async def follow(self, channel: grpc.aio.Channel) -> NoReturn:
        picture, said = self._picture, ""
        call: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes]
        call = channel.unary_unary(protocol.FOLLOW_FEED)
        self._channel = channel
        try:
            while True:
                place = picture.place.model_dump_json().encode()
                try:
                    reply = await call(place, timeout=_FOLLOW_TIMEOUT_SECONDS)
                except grpc.aio.AioRpcError as error:
                    # A relay that is shut out will never hear of another redaction.
                    if error.code() == grpc.StatusCode.PERMISSION_DENIED:
                        picture.drop_words()
                    picture.lose("gate")
                    state = f"no feed from the gate: {error.details()}"
                else:
                    picture.take(news := News.model_validate_json(reply))
                    state = f"the {news.missing} is away" if news.missing else "following the feed"
                if state != said:
                    _log.log(logging.INFO if picture.in_touch else logging.WARNING, "%s", state)
                said = state
                await asyncio.sleep(DIFF_SECONDS / 2 if picture.in_touch else _RETRY_SECONDS)
        finally:
            self._channel = None

    async def fetch(self, target: str) -> tuple[PageHead, bytes] | None:
        """None if it cannot be had just now."""
        if self._channel is None:
            return None
        call: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes]
        call = self._channel.unary_unary(protocol.GET_PAGE)
        try:
            reply = await call(target.encode(), timeout=_PAGE_TIMEOUT_SECONDS)
        except grpc.aio.AioRpcError:
            return None
        head, _, body = reply.partition(b"\n")
        return PageHead.model_validate_json(head), body
