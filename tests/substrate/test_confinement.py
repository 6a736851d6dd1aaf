import asyncio
import socket
import sys

import psutil
import pytest

from contract.runs import RunLimits, RunRequest
from domains.changes.checking import CANARY_EDITS, PatchChecker, Run
from domains.roster.repository import LAUNCH_ROSTER
from substrate.git.trees import read_working_tree
from substrate.runners.bubblewrap import run_confined
from tests.support.brokers import until

pytestmark = pytest.mark.usefixtures("bubblewrap")
ROSTER = read_working_tree(LAUNCH_ROSTER.parent)


def python(source, tree, **limits):
    return run_confined([sys.executable, "-c", source], tree, RunLimits(**limits))


def run_of(**limits):
    return Run(RunRequest(base="0" * 40, tree="0" * 64, edits="0" * 64, limits=RunLimits(**limits)))


async def test_a_command_sees_its_tree_and_nothing_of_the_world(tmp_path, monkeypatch):
    monkeypatch.setenv("A_KEY", "hunter2")
    (tree := tmp_path / "tree").mkdir()
    (tree / "given").write_text("plain to see")
    (secret := tmp_path / "config.toml").write_text("hunter2")
    assert (await python("print(open('/tree/given').read())", tree)).output == "plain to see\n"
    with socket.create_server(("127.0.0.1", 0)) as server:
        for source, error in [
            (f"open('{secret}')", "FileNotFoundError"),
            (
                f"import socket; socket.create_connection({server.getsockname()})",
                "ConnectionRefusedError",
            ),
            ("import os; os.environ['A_KEY']", "KeyError"),
            ("open('/tree/given', 'w')", "Read-only"),
            ("bytearray(10**9)", "MemoryError"),
        ]:
            finished = await python(source, tree, memory_bytes=200_000_000)
            assert (finished.status, error in finished.output) == (1, True), finished.output


async def test_cancelling_kills_every_descendant(tmp_path):
    def sleepers():
        return [
            each for each in psutil.Process().children(recursive=True) if each.name() == "sleep"
        ]

    running = asyncio.create_task(
        run_confined(["sh", "-c", "setsid sleep 99 & sleep 99"], tmp_path, RunLimits())
    )
    await until(lambda: len(sleepers()) == 2)
    started = sleepers()
    running.cancel()
    await asyncio.wait([running])
    await until(lambda: not any(each.is_running() for each in started))


async def test_each_run_ends_in_a_named_state_and_leaves_no_tree(tmp_path, monkeypatch):
    (tmp_path / "trees" / "left-by-a-crash").mkdir(parents=True)
    bench, runs = (
        PatchChecker(tmp_path / "trees"),
        [run_of(), run_of(seconds=0.001), run_of(), run_of(), run_of()],
    )
    await bench.carry_out(runs[0], ROSTER, CANARY_EDITS)
    await bench.carry_out(runs[1], ROSTER, CANARY_EDITS)
    cancelled = asyncio.create_task(bench.carry_out(runs[2], ROSTER, CANARY_EDITS))
    await until(lambda: runs[2].state == "running")
    cancelled.cancel()
    await asyncio.wait([cancelled])
    monkeypatch.setenv("PATH", "")
    await bench.carry_out(runs[3], ROSTER, CANARY_EDITS)
    await bench.carry_out(runs[4], ROSTER, {"framings/conversation.md": b"Be brief."})
    assert [(run.state, run.fault) for run in runs] == [
        ("completed", None),
        ("failed", "deadline"),
        ("cancelled", None),
        ("failed", "no_sandbox"),
        ("completed", None),
    ]
    assert runs[0].complaints == {"paths": [], "contract": [], "canary": [], "hooks": []}
    assert not list((tmp_path / "trees").iterdir())
