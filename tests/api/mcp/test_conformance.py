"""MCP's own conformance suite, from npm, against `/mcp`."""

import asyncio
import json
import os
import re
import subprocess
from functools import partial

import pytest
from starlette.datastructures import MutableHeaders
from starlette.requests import Request

from api.mcp import calls
from human42.stack.programs import Program
from substrate.settings.folders import OWNER_SECRET
from tests.support.callers import served_api, slowly
from tests.support.compose import fetched

pytestmark = pytest.mark.slow

NODE = Program("Node.js", "nodejs", "26.10.0")
# The first series that knows the protocol of 2026. The date holds its own dependencies still.
SUITE = ("@modelcontextprotocol/conformance@0.2.0-alpha.12", "--before=2026-11-01")
OURS_FOR = {
    "test_simple_text": {"name": "recall", "arguments": {"query": "parks"}},
    "test_error_handling": {"name": "decision", "arguments": {"id": "nothing"}},
    "test_tool_with_progress": {"name": "ask", "arguments": {"question": "Tea or coffee?"}},
}
_IN_BOTH = (
    *("tools-list", "tools-call-simple-text", "tools-call-error", "tools-call-with-progress"),
    "dns-rebinding-protection",
)
# The other scenarios need what this server does not offer, such as prompts, pictures or sessions.
PASSED_WHOLE = {
    "2025-11-25": (*_IN_BOTH, "server-initialize", "ping"),
    "2026-07-28": (*_IN_BOTH, "http-header-validation", "server-sse-multiple-streams"),
}
PASSED_IN_PART = {"2025-11-25": (), "2026-07-28": ("server-stateless", "caching")}
NOT_OFFERED = re.compile(r"does not list the diagnostic tool|^(prompts|resources)/.*not found")


@pytest.fixture(scope="module")
def conformance(tmp_path_factory):
    programs, folder = fetched(NODE), tmp_path_factory.mktemp("conformance")
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    install = [programs / "npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit"]
    subprocess.run([*install, *SUITE], env=environment, check=True)
    return [programs / "node", folder / "node_modules" / ".bin" / "conformance", "server"]


def as_the_suite_needs(app, token):
    """It has no way to send a token, and calls tools by names of its own."""

    async def adapted(scope, receive, send):
        request = Request(scope, receive)
        body, headers = await request.body(), MutableHeaders(scope=scope)
        headers["authorization"] = f"Bearer {token}"
        if found := next((name for name in OURS_FOR if f'"{name}"'.encode() in body), None):
            message = json.loads(body)
            message["params"] |= OURS_FOR[found]
            body = json.dumps(message).encode()
            headers["content-length"] = str(len(body))
            if "mcp-name" in headers:
                headers["mcp-name"] = OURS_FOR[found]["name"]
        unread = [{"type": "http.request", "body": body}]

        async def replay():
            return unread.pop() if unread else await receive()

        await app(scope, replay, send)

    return adapted


@pytest.mark.parametrize("revision", PASSED_WHOLE)
async def test_every_check_of_what_it_offers_passes(
    store, provider, conformance, tmp_path, monkeypatch, revision
):
    monkeypatch.setattr(calls, "_LOOK_SECONDS", 0.02)
    provider.script("remark", slowly)
    adapting = partial(as_the_suite_needs, token=store.folders.secret(OWNER_SECRET))
    async with served_api(store, provider, adapting) as api:
        command = [*conformance, "--url", f"{api.url}/mcp", "--requirements", revision]
        await api.answered(asyncio.to_thread(subprocess.run, [*command, "-o", tmp_path / "out"]))
    checks = {
        re.sub(r"^server-|-\d{4}-.*", "", path.parent.name): json.loads(path.read_text())
        for path in tmp_path.glob("out/*/checks.json")
    }
    for scenario in (*PASSED_WHOLE[revision], *PASSED_IN_PART[revision]):
        failures = [each for each in checks[scenario] if each["status"] in ("FAILURE", "WARNING")]
        if scenario in PASSED_IN_PART[revision]:
            failures = [each for each in failures if not NOT_OFFERED.search(each["errorMessage"])]
        assert (failures, "SUCCESS" in {each["status"] for each in checks[scenario]}) == ([], True)
    on_the_wire = [c for its in checks.values() for c in its if c["id"] == "wire-schema-valid"]
    assert {each["status"] for each in on_the_wire} == {"SUCCESS"}
