"""Against the reference servers for time and git, and one of our own that misbehaves."""

import json
import subprocess
import sys
from pathlib import Path

import httpx2
import psutil
import pytest

from human42.stack.orphans import is_alive
from human42.stack.ports import free_port
from substrate.git.commands import git
from substrate.integrations.mcp_tools import McpTools, ToolFailed
from substrate.settings.folders import write_private
from substrate.settings.schema import Settings
from tests.support.world import eventually

PROGRAMS = Path(sys.executable).parent
UNRULY = [sys.executable, str(Path(__file__).parents[2] / "support" / "mcp_server.py")]


def tools(home, *servers):
    return McpTools(Settings(tools=servers).tools, home)


async def test_real_servers_offer_only_what_is_listed_and_answer(tmp_path):
    git(tmp_path, "init", "--quiet")
    git(tmp_path, "commit", "--allow-empty", "--message=Drop the old queue")
    listed = tools(
        tmp_path,
        {
            "name": "time",
            "command": [str(PROGRAMS / "mcp-server-time")],
            "allow": ["convert_time", "gone"],
        },
        {"name": "git", "command": [str(PROGRAMS / "mcp-server-git")], "allow": ["git_log"]},
        {"name": "missing", "command": ["no-such-program"], "allow": ["a"]},
    )
    specs, absent = await listed.offered(for_visitor=False, local_only=False)
    assert ([each.name for each in specs], absent) == (
        ["time.convert_time", "git.git_log"],
        ["time.gone", "missing.a"],
    )
    zones = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    assert (
        "T21:00" in json.loads(await listed.call("time.convert_time", zones))["target"]["datetime"]
    )
    assert "Drop the old queue" in await listed.call("git.git_log", {"repo_path": str(tmp_path)})
    with pytest.raises(ToolFailed, match="no longer offered"):
        await listed.call("git.git_commit", {"repo_path": str(tmp_path), "message": "Oops"})


@pytest.mark.parametrize(
    ("allowed", "asked", "reached"),
    [
        ({}, (True, False), False),
        ({}, (False, True), False),
        ({"visitors": True}, (True, True), False),
        ({"visitors": True}, (True, False), True),
        ({"local": True}, (False, True), True),
    ],
)
async def test_a_server_is_not_even_started_for_a_visitor_or_a_local_decision_unless_allowed(
    tmp_path, allowed, asked, reached
):
    listed = tools(
        tmp_path, {"name": "a", "command": ["touch", "started"], "allow": ["a"]} | allowed
    )
    await listed.offered(for_visitor=asked[0], local_only=asked[1])
    assert (tmp_path / "started").exists() == reached


@pytest.mark.slow
async def test_a_server_that_hangs_or_dies_fails_one_call_and_is_gone(tmp_path):
    listed = tools(
        tmp_path,
        {"name": "a", "command": UNRULY, "allow": ["hang", "crash"], "timeout_seconds": 20},
    )
    for tool, said in (("a.crash", "could not be used"), ("a.hang", "did not answer in time")):
        with pytest.raises(ToolFailed, match=said):
            await listed.call(tool, {})
    assert not [
        each
        for each in psutil.Process().children(recursive=True)
        if is_alive(each) and each.cmdline() == UNRULY
    ]


@pytest.mark.slow
async def test_a_text_that_comes_as_a_resource_is_read(tmp_path):
    listed = tools(
        tmp_path, {"name": "a", "command": UNRULY, "allow": ["read"], "timeout_seconds": 60}
    )
    assert await listed.call("a.read", {}) == "Downloaded.\nUse SQS."


@pytest.mark.slow
async def test_a_server_gets_its_own_secret_and_no_other(tmp_path, monkeypatch):
    monkeypatch.setenv("OTHER", "of the broker")
    write_private(tmp_path / "a.key", "hunter2")
    server, port = (
        {"name": "a", "allow": ["secret"], "token_file": "a.key", "timeout_seconds": 60},
        free_port(),
    )
    started = tools(tmp_path, server | {"command": UNRULY, "token_variable": "KEY"})
    assert await started.call("a.secret", {}) == "hunter2 None"
    with subprocess.Popen([*UNRULY, str(port)]) as process:
        try:
            eventually(lambda: httpx2.get(f"http://127.0.0.1:{port}", trust_env=False))
            reached = tools(tmp_path, server | {"url": f"http://127.0.0.1:{port}/mcp"})
            assert await reached.call("a.secret", {}) == "Bearer hunter2"
        finally:
            process.kill()
