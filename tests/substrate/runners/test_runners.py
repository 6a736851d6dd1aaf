"""The first four tests are the contract, which every kind of runner has to pass."""

import asyncio
import socket
import sys

import psutil
import pytest

from contract.runs import RunLimits
from substrate.runners.bubblewrap import Bubblewrap
from substrate.runners.interpreter import Interpreter
from substrate.runners.runner import Job, Outcome
from tests.support.brokers import until

pytestmark = pytest.mark.usefixtures("bubblewrap")


def python(source, given="", **limits):
    """A program that finds its input in `_given`, and leaves its output in `out`."""
    script = f"import sys; _given = sys.stdin.read()\n{source}\nprint(out, end='')"
    files = {"job.py": script.encode()}
    return Job([sys.executable, "/tree/job.py"], files, given, RunLimits(**limits))


@pytest.fixture(params=["bubblewrap", "interpreter"])
async def run(request, tmp_path):
    if request.param == "bubblewrap":
        yield lambda *job, **limits: Bubblewrap(tmp_path / "trees").run(python(*job, **limits))
        return
    async with Interpreter() as interpreter:
        yield lambda source, given="", **limits: interpreter.run(
            Job(("job.py", "out"), {"job.py": source.encode()}, given, RunLimits(**limits))
        )


async def test_a_job_gets_its_input_and_its_output_is_cut_at_the_limit(run):
    assert await run("out = _given.upper()", "café") == Outcome("CAFÉ")
    assert await run("out = 'x' * 100_000", output_bytes=10) == Outcome("x" * 10)


async def test_a_job_that_fails_says_why(run):
    failed = await run("out = 1 / 0")
    assert (failed.fault, "ZeroDivisionError" in failed.output) == ("error", True)


async def test_a_job_is_stopped_at_its_limits(run):
    assert (await run("while True:\n    pass", seconds=0.3)).fault == "time"
    greedy = await run("held = 'x' * 10**9\nwhile True:\n    pass", memory_bytes=200_000_000)
    assert greedy.fault == "memory"


async def test_a_job_reaches_no_file_key_or_socket_of_the_world(run, tmp_path, monkeypatch):
    monkeypatch.setenv("A_KEY", "hunter2")
    (secret := tmp_path / "config.toml").write_text("hunter2")
    with socket.create_server(("127.0.0.1", 0)) as server:
        for source in (
            f"out = open('{secret}').read()",
            f"import socket\nout = socket.create_connection({server.getsockname()})",
            "import os\nout = os.environ['A_KEY']",
        ):
            refused = await run(source)
            assert (refused.fault, "hunter2" in refused.output) == ("error", False)


async def test_bubblewrap_shows_a_job_its_files_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("A_KEY", "hunter2")
    (secret := tmp_path / "config.toml").write_text("hunter2")
    runner = Bubblewrap(tmp_path / "trees")
    reading = Job(["cat", "/tree/a/given"], {"a/given": b"plain to see", "../out": b""})
    assert await runner.run(reading) == Outcome("plain to see")
    assert not list((tmp_path / "trees").iterdir())
    with socket.create_server(("127.0.0.1", 0)) as server:
        for source, error in [
            (f"open('{secret}')", "FileNotFoundError"),
            (
                f"import socket; socket.create_connection({server.getsockname()})",
                "ConnectionRefusedError",
            ),
            ("import os; os.environ['A_KEY']", "KeyError"),
            ("open('/tree/job.py', 'w')", "Read-only"),
        ]:
            refused = await runner.run(python(source))
            assert (refused.fault, error in refused.output) == ("error", True), refused.output


async def test_cancelling_kills_every_descendant_and_leaves_no_tree(tmp_path):
    def sleepers():
        return [
            each for each in psutil.Process().children(recursive=True) if each.name() == "sleep"
        ]

    job = Job(["sh", "-c", "setsid sleep 99 & sleep 99"])
    running = asyncio.create_task(Bubblewrap(tmp_path / "trees").run(job))
    await until(lambda: len(sleepers()) == 2)
    started = sleepers()
    running.cancel()
    await asyncio.wait([running])
    await until(lambda: not any(each.is_running() for each in started))
    assert running.cancelled()
    assert not list((tmp_path / "trees").iterdir())
