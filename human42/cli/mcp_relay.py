"""`human42 mcp`: MCP on standard input and output, passed on to the running world's `/mcp`."""

import asyncio
import signal
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import httpx2
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client
from mcp.server.stdio import stdio_server
from mcp.types.version import LATEST_MODERN_VERSION

from api.mcp.server import Context, make_server, refusal
from api.mcp.tools import Ask, offers
from contract.errors import InvalidRequest
from contract.shape import Shape
from human42.cli.mcp_files import AskWithFiles, read_shared
from human42.cli.output import runnable
from human42.stack.address import NotRunning, find_world
from substrate.settings.folders import OWNER_SECRET, Folders

# The world reads a decision's files before it says anything.
_SILENCE_SECONDS: Final = 180
_SKIPPED_SHOWN: Final = 20


async def serve(shared: Sequence[Path]) -> None:
    for folder in shared:
        if not folder.expanduser().is_dir():
            raise InvalidRequest(f"{folder} is not a folder.", "Give --folder one that exists.")
    # The SDK reads in a thread that Ctrl-C cannot end, and there is nothing here to put away.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A kept connection could be closed by the world just as a call was sent on it.
    unkept = httpx2.Limits(max_keepalive_connections=0)
    async with httpx2.AsyncClient(timeout=_SILENCE_SECONDS, limits=unkept, trust_env=False) as web:
        relay = Relay(web, Folders.from_environment(), [f.expanduser().resolve() for f in shared])
        server = make_server(offers(AskWithFiles if shared else Ask), relay.call)
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())


@dataclass(frozen=True)
class Relay:
    """Finds the world anew for each call, so that an editor outlasts a restart or a new token."""

    web: httpx2.AsyncClient
    folders: Folders
    shared: Sequence[Path]

    async def call(self, context: Context, name: str, arguments: Shape) -> types.CallToolResult:
        try:
            url = find_world(self.folders).local_url
        except NotRunning as error:
            return refusal(f"{error.cause} The user can start it with: {runnable('up')}")
        skipped: list[str] = []
        if isinstance(arguments, AskWithFiles):
            gathered = await asyncio.to_thread(read_shared, self.shared, arguments.files)
            arguments, skipped = arguments.with_read(gathered.files), gathered.skipped
        if (result := await self._forward(url, context, name, arguments.wire())) is None:
            return refusal(
                f"The world at {url} did not answer. Make the same call again, which is not paid "
                f"for twice. The user can check the world with: {runnable('doctor')}"
            )
        if skipped:
            named = ", ".join(map(ascii, skipped[:_SKIPPED_SHOWN]))
            told = f"Left out, as secrets or no documents ({len(skipped):,} in all): {named}"
            result.content.append(types.TextContent(text=told))
        return result

    async def _forward(
        self, url: str, context: Context, name: str, arguments: dict[str, Any]
    ) -> types.CallToolResult | None:
        self.web.headers["Authorization"] = f"Bearer {self.folders.secret(OWNER_SECRET)}"
        transport = streamable_http_client(
            f"{url}/mcp", http_client=self.web, keep_open_on_network_error=True
        )
        # Both ends are ours, which spares asking for the world's version and its tools.
        async with Client(
            transport, mode=LATEST_MODERN_VERSION, validate_tool_results=False
        ) as world:
            with suppress(MCPError):
                return await world.call_tool(
                    name, arguments, progress_callback=context.session.report_progress
                )
        return None
