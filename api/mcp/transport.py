"""Streamable HTTP, without sessions, so that any api process can serve any request."""

from typing import Final
from urllib.parse import urlsplit

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import CallToolResult
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from api.caller import Caller
from api.mcp.calls import call_tool
from api.mcp.server import Context, make_server
from api.mcp.tools import offers
from api.request_limits import SIGNED_IN_MAX_BYTES
from contract.shape import Shape

_CALLER: Final = "human42.caller"


async def _call(context: Context, name: str, arguments: Shape) -> CallToolResult:
    if context.request is None:
        raise TypeError("a call over HTTP has a request")
    return await call_tool(context.request.scope[_CALLER], context, arguments)


_SERVER: Final = make_server(offers(), _call)


class McpResponse(Response):
    """Leaves reading the request, and answering it, to the SDK."""

    def __init__(self, caller: Caller) -> None:
        super().__init__()
        self._caller = caller

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        observatory = self._caller.world.settings.observatory
        sites = map(urlsplit, (observatory.url, observatory.local_url))
        manager = StreamableHTTPSessionManager(
            _SERVER,
            stateless=True,
            # A proxy may give any Host. A page that was rebound to this address sends its Origin.
            security_settings=TransportSecuritySettings(
                validate_host=False, allowed_origins=[f"{s.scheme}://{s.netloc}" for s in sites]
            ),
            max_request_body_size=SIGNED_IN_MAX_BYTES,
        )
        scope[_CALLER] = self._caller
        # One for each request, so that nothing of a call outlives its connection.
        async with manager.run():
            await manager.handle_request(scope, receive, send)
