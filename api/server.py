"""Uvicorn, with a limit on a request's head and a way to write finished WebSocket frames."""

import asyncio
import socket
from collections.abc import Callable
from typing import Any, Final

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.extensions.permessage_deflate import (
    PerMessageDeflate,
    ServerPerMessageDeflateFactory,
)
from websockets.http11 import Request

from api.errors import error_response
from contract.errors import TooLarge

WIRE: Final = "human42.wire"
HEAD_MAX_BYTES: Final = 32_768
HEAD_SECONDS: Final = 20
# How far an observer may fall behind: this in the process, and as much again in the kernel.
BACKLOG_BYTES: Final = 131_072
PINGS_SKIPPED_MAX: Final = 2
_INCOMING_MAX_BYTES: Final = 1024


def make_server(app: ASGIApp, **overrides: Any) -> uvicorn.Server:
    options: dict[str, Any] = {
        "http": _BoundedHttp,
        "ws": _FrameSocket,
        "ws_max_size": _INCOMING_MAX_BYTES,
        "log_config": None,
        # An access log would hold visitors' addresses. The app decides which proxies to trust.
        "access_log": False,
        "proxy_headers": False,
        "server_header": False,
        "lifespan": "off",
        "timeout_graceful_shutdown": 2,
    }
    return _DrainingServer(uvicorn.Config(app, **options | overrides))


class _DrainingServer(uvicorn.Server):
    """Once cancelled, it still answers the requests that it has, and tells observers to go."""

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        serving = asyncio.create_task(super().serve(sockets))
        try:
            await asyncio.shield(serving)
        except asyncio.CancelledError:
            self.should_exit = True
            await serving
            raise


class _BoundedHttp(HttpToolsProtocol):
    """The fast parser would read a request's head for ever."""

    _head_bytes: int | None = 0
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data.partition(b"\r\n\r\n")[0])
            if self._head_bytes > HEAD_MAX_BYTES:
                return self._refuse_head()
        super().data_received(data)
        if self._head_bytes:
            self._await_head()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._stop_waiting()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def _await_head(self) -> None:
        self._deadline = self._deadline or self.loop.call_later(HEAD_SECONDS, self.transport.close)

    def _stop_waiting(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None

    def _refuse_head(self) -> None:
        error = TooLarge(f"The headers are over {HEAD_MAX_BYTES:,} bytes.", "Send fewer.")
        self.transport.write(
            b"HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\n"
            b"content-type: application/json\r\n\r\n" + error_response(error).body
        )
        self.transport.close()


class _FrameSocket(WebSocketsSansIOProtocol):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # With no context carried between messages, one compressed frame suits every client.
        self.conn.available_extensions = [ServerPerMessageDeflateFactory(True, True)]
        self._diffs_sent: Callable[[], int] = lambda: 0
        self._diffs_seen = self._pings_skipped = 0

    def handle_connect(self, event: Request) -> None:
        super().handle_connect(event)
        if not self.close_sent:
            self.scope["extensions"][WIRE] = self  # type: ignore[assignment]

    @property
    def window_bits(self) -> int:
        agreed = (each for each in self.conn.extensions if isinstance(each, PerMessageDeflate))
        return next((each.local_max_window_bits for each in agreed), 0)

    def open(self, opening: bytes, diffs_sent: Callable[[], int]) -> asyncio.Transport:
        self._diffs_sent, self._diffs_seen = diffs_sent, diffs_sent()
        if not (transport := self.transport).is_closing():
            # Linux doubles the size that it is given.
            kernel = transport.get_extra_info("socket")
            kernel.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, BACKLOG_BYTES // 2)
            transport.set_write_buffer_limits(high=len(opening) + BACKLOG_BYTES)
            transport.write(opening)
        return transport

    def send_keepalive_ping(self) -> None:
        """Diffs keep a connection open too, so among them a ping only has to find the dead."""
        seen, self._diffs_seen = self._diffs_seen, self._diffs_sent()
        if seen != self._diffs_seen and self._pings_skipped < PINGS_SKIPPED_MAX:
            self._pings_skipped += 1
            return self.schedule_ping()
        self._pings_skipped = 0
        super().send_keepalive_ping()

    def pause_writing(self) -> None:
        self.transport.abort()
