"""Calls the tools of the owner's MCP servers, through the official SDK."""

import asyncio
import json
import logging
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

import httpx2

from contract.evidence import ToolSpec
from contract.text import Untrusted, cleaned, shortened
from substrate.settings.secret_files import read_key
from substrate.settings.tools import ToolServer
from substrate.settings.values import is_loopback

if TYPE_CHECKING:
    from mcp import Client

_DESCRIPTION_MAX_CHARS: Final = 400
_PARAMETERS_MAX_CHARS: Final = 1500
_PAGES_MAX: Final = 20


class ToolFailed(Exception):
    """Its argument is for the seat that called, and may be the tool's own words."""


@dataclass(frozen=True)
class McpTools:
    """Each use has a connection of its own, so a server that hangs is stopped with it."""

    servers: Sequence[ToolServer] = ()
    home: Path = Path()

    async def offered(
        self, *, for_visitor: bool, local_only: bool
    ) -> tuple[list[ToolSpec], list[str]]:
        """The tools that may be called, and the names of those that should be and are missing."""
        servers = [
            each
            for each in self.servers
            if (each.visitors or not for_visitor) and (each.local or not local_only)
        ]
        specs = [spec for its in await asyncio.gather(*map(self._list, servers)) for spec in its]
        wanted = (f"{server.name}.{tool}" for server in servers for tool in server.allow)
        return specs, [name for name in wanted if all(spec.name != name for spec in specs)]

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        label, _, tool = name.partition(".")
        server = next((s for s in self.servers if s.name == label and tool in s.allow), None)
        if server is None:
            raise ToolFailed("That tool is no longer offered.")
        async with self._connected(server) as client:
            result = await client.call_tool(tool, arguments)
        # A server gives a file as a resource, which has either a text or bytes.
        parts = (each.resource if each.type == "resource" else each for each in result.content)
        texts = [part.text for part in parts if hasattr(part, "text")]
        said = "\n".join(texts) or json.dumps(result.structured_content)
        if result.is_error:
            raise ToolFailed(said)
        return said

    async def _list(self, server: ToolServer) -> list[ToolSpec]:
        tools, cursor = [], None
        with suppress(ToolFailed):
            async with self._connected(server) as client:
                for _ in range(_PAGES_MAX):
                    page = await client.list_tools(cursor=cursor)
                    tools += [each for each in page.tools if each.name in server.allow]
                    if not (cursor := page.next_cursor):
                        break
        return [
            ToolSpec(
                name=f"{server.name}.{each.name}",
                description=shortened(cleaned(each.description or ""), _DESCRIPTION_MAX_CHARS),
                parameters=shortened(
                    Untrusted(json.dumps(each.input_schema)), _PARAMETERS_MAX_CHARS
                ),
            )
            for each in tools
        ]

    @asynccontextmanager
    async def _connected(self, server: ToolServer) -> AsyncIterator["Client"]:
        await asyncio.to_thread(import_module, "mcp")
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        # What a server says or logs may quote a private decision.
        logging.getLogger("mcp").setLevel(logging.CRITICAL)
        try:
            token = server.token_file and read_key(self.home, server.token_file, "tools.token_file")
            async with asyncio.timeout(server.timeout_seconds), AsyncExitStack() as stack:
                if server.url:
                    web = httpx2.AsyncClient(
                        headers={"Authorization": f"Bearer {token}"} if token else {},
                        timeout=server.timeout_seconds,
                        trust_env=not is_loopback(server.url),
                    )
                    await stack.enter_async_context(web)
                    transport = streamable_http_client(server.url, http_client=web)
                else:
                    program = StdioServerParameters(
                        command=server.command[0],
                        args=list(server.command[1:]),
                        env={server.token_variable: token}
                        if server.token_variable and token
                        else {},
                        cwd=self.home,
                    )
                    nowhere = stack.enter_context(Path(os.devnull).open("w"))  # noqa: SIM115
                    transport = stdio_client(program, nowhere)
                yield await stack.enter_async_context(Client(transport))
        except TimeoutError:
            raise ToolFailed("The tool did not answer in time.") from None
        except Exception as error:
            raise ToolFailed(f"The tool could not be used ({type(error).__name__}).") from None
