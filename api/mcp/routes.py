"""`/mcp`."""

import asyncio
from importlib import import_module

from fastapi import APIRouter, Response

from api.caller import TheCaller

router = APIRouter()


# Some clients drop their token, or their body, when they are redirected.
@router.api_route("/mcp/", methods=["POST", "GET", "DELETE"])
@router.api_route("/mcp", methods=["POST", "GET", "DELETE"])
async def mcp(caller: TheCaller) -> Response:
    # The SDK is slow to import, and many worlds never use it. Other requests go on meanwhile.
    transport = await asyncio.to_thread(import_module, "api.mcp.transport")
    response: Response = transport.McpResponse(caller)
    return response
