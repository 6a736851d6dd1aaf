"""The official MCP client, over each transport."""

import sys
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from tests.support.world import HUMAN42


@asynccontextmanager
async def over_http(url, token, mode="auto"):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as web,
        Client(streamable_http_client(f"{url}/mcp", http_client=web), mode=mode) as client,
    ):
        yield client


def over_stdio(home, *arguments, mode="auto"):
    program = StdioServerParameters(
        command=HUMAN42, args=["mcp", *map(str, arguments)], env={"HUMAN42_HOME": str(home)}
    )
    return Client(stdio_client(program, sys.__stderr__), mode=mode)


def refused(result):
    assert result.is_error
    return result.content[0].text
