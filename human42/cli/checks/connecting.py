"""Whether editors and OpenAI's clients can connect, tried as they would, with the owner's token."""

from collections.abc import AsyncIterator
from typing import Final

import httpx2

from human42.stack.address import Address
from substrate.settings.folders import OWNER_SECRET, Folders
from workers.findings import Check, failed, ok

# The api imports MCP's library at its first use.
_TIMEOUT_SECONDS: Final = 20
_LIST_TOOLS: Final = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


async def check_connecting(address: Address, folders: Folders) -> AsyncIterator[Check]:
    # A deployment may keep the token on the api's host alone.
    if not folders.secret_file(OWNER_SECRET).exists():
        return
    headers = {
        "Authorization": f"Bearer {folders.secret(OWNER_SECRET)}",
        "Accept": "application/json, text/event-stream",
    }
    async with httpx2.AsyncClient(
        base_url=address.local_url, headers=headers, timeout=_TIMEOUT_SECONDS, trust_env=False
    ) as web:
        listing = web.build_request("POST", "/mcp", json=_LIST_TOOLS)
        yield await _tried(web, "mcp", listing, '"ask"', f"{address.url}/mcp")
        listing = web.build_request("GET", "/v1/models")
        yield await _tried(web, "openai", listing, '"human42"', f"{address.url}/v1")


async def _tried(
    web: httpx2.AsyncClient, name: str, request: httpx2.Request, listed: str, url: str
) -> Check:
    try:
        response = await web.send(request)
    except httpx2.TransportError:
        trouble = "does not answer. See the api's log."
    else:
        if response.is_success and listed in response.text:
            return ok(name, f"clients can connect at {url}")
        trouble = (
            "refuses the token that is kept here. Use the one on the api's host."
            if response.status_code == httpx2.codes.UNAUTHORIZED
            else f"answers wrongly, with {response.status_code}. Restart the world."
        )
    return failed(name, f"{request.url} {trouble}")
