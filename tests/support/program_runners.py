"""What every `ProgramRunner` must do. Its jobs use only sh, git, tar and coreutils."""

import asyncio
import hashlib
import os
import secrets
import sys
import tracemalloc
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from contract.runs import RunLimits
from substrate.runners.runner import Job, Outcome
from tests.support.brokers import until

MB = 1_000_000
# Holds that many megabytes, until nothing reads its output any more.
HOLD = "hold() { head -c ${1}000000 /dev/zero | tail -c ${1}000000 | sleep $2; }\n"
KILLED_RUNNER = """
import asyncio, contextlib, sys
from pathlib import Path
from substrate.runners.runner import Job
{source}

async def main():
    async with contextlib.AsyncExitStack() as stack:
        if hasattr(runner, "__aenter__"):
            await stack.enter_async_context(runner)
        name = sys.stdin.readline().strip()
        await runner.run(Job(["sh", "-c", "sleep 200; :", name], name=name))

asyncio.run(main())
"""


def shell(script, files=None, given="", name="", network=False, **limits):
    limits = RunLimits(**{"seconds": 200, "memory_bytes": 300 * MB, **limits})
    return Job(["sh", "-c", script, name or "sh"], files or {}, given, limits, name, network)


def new_name():
    return f"test-{secrets.token_hex(6)}"


def processes_of(name):
    """This host's processes that have the job's name in their command line."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if any(name in part for part in process.cmdline()):
                found.append(process)
    return found


class ProgramRunnerContract:
    """A subclass gives two fixtures.

    `runner` is the runner. `runner_source` is Python that sets `runner` to another one which keeps
    its sandboxes in the same place.
    """

    # Where the tests listen, and what a job with a network calls that address.
    listen_address = "127.0.0.1"
    host_address = "127.0.0.1"
    # Long enough for a job to have said its first words, on a busy machine.
    short_seconds = 2

    async def wait_until_running(self, runner, name):
        await until(lambda: processes_of(name))

    async def test_a_job_gets_its_arguments_input_and_files(self, runner):
        script = 'printf "%s|" "$@"; cat; cat "/tree/a b/é"; sha256sum </tree/large'
        files = {"a b/é": b" file ", "large": (large := os.urandom(3 * MB))}
        job = Job(["sh", "-c", script, "sh", "$HOME 'x'\n", ""], files, "café\n" * 2)
        digest = hashlib.sha256(large).hexdigest()
        assert await runner.run(job) == Outcome(f"$HOME 'x'\n||café\ncafé\n file {digest}  -\n")

    async def test_a_job_need_not_read_its_input(self, runner):
        assert await runner.run(shell("echo done", given="x" * 300_000)) == Outcome("done\n")

    async def test_a_job_starts_in_an_empty_folder_and_cannot_change_its_files(self, runner):
        script = "pwd; ls -A; (echo >/tree/a || echo >/tree/b || rm -f /tree/a) 2>&-; cat /tree/*"
        assert await runner.run(shell(script, {"a": b"kept"})) == Outcome("/scratch\nkept")

    async def test_the_exit_status_and_both_streams_come_back(self, runner):
        failed = await runner.run(shell("echo out; echo err >/dev/stderr; printf '\\377'; exit 7"))
        assert (failed, failed.status) == (Outcome("out\nerr\n\ufffd", "error"), 7)
        assert (await runner.run(shell("true"))).status == 0
        unknown = await runner.run(Job(["no-such-program"]))
        assert (unknown.fault, unknown.status) == ("error", 127)

    async def test_real_tools_find_what_they_expect(self, runner):
        script = """set -e
            for folder in /tmp "$HOME" /dev/shm; do echo x >"$folder/x"; done
            test "$(id -u)" != 0
            printf é | wc -m
            git init -q . && echo hello >a && git add a
            git -c user.name=A -c user.email=a@example.org commit -qm First
            git archive HEAD | tar -xO
            printf '#!/bin/sh\\necho built' >program && chmod +x program && ./program"""
        assert await runner.run(shell(script)) == Outcome("1\nhello\nbuilt\n")

    async def test_a_flood_of_output_is_cut_and_costs_the_runner_no_memory(self, runner):
        await runner.run(shell("true"))
        flood = shell("echo first; head -c 30000000 /dev/zero; echo last", output_bytes=1000)
        tracemalloc.start()
        try:
            output = (await runner.run(flood)).output
            peak_bytes = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert (output[:6], output[-5:]) == ("first\n", "last\n")
        assert len(output) <= 1000
        assert peak_bytes < 10 * MB

    @pytest.mark.parametrize(("status", "fault"), [(0, None), (3, "error")])
    async def test_the_artifact_comes_back_whole(self, runner, status, fault):
        content = os.urandom(MB)
        job = shell(f"cp /tree/a artifact; exit {status}", {"a": content}, artifact_bytes=MB)
        assert await runner.run(job) == Outcome("", fault, artifact=content)

    async def test_too_large_an_artifact_is_a_fault(self, runner):
        job = shell("echo said; head -c 1001 /dev/zero >artifact", artifact_bytes=1000)
        assert await runner.run(job) == Outcome("said\n", "artifact")

    @pytest.mark.parametrize("making", ["ln -s {secret}", "ln -s /dev/zero", "mkfifo", "mkdir"])
    async def test_only_a_plain_file_is_an_artifact(self, runner, tmp_path, making):
        (secret := tmp_path / "config.toml").write_text("hunter2")
        job = shell(f"{making.format(secret=secret)} artifact", artifact_bytes=1000)
        assert await runner.run(job) == Outcome()

    async def test_a_job_is_stopped_in_time_and_its_output_is_kept(self, runner):
        script = "trap '' TERM; echo so far; sleep 200; :"
        stopped = await runner.run(
            shell(script, name=(name := new_name()), seconds=self.short_seconds)
        )
        assert (stopped, stopped.status) == (Outcome("so far\n", "time"), None)
        assert not processes_of(name)

    async def test_memory_is_limited_over_all_processes(self, runner):
        one = await runner.run(shell(f"{HOLD}hold 40 1", memory_bytes=100 * MB))
        assert one.fault is None
        script = f"{HOLD}echo so far; for n in 1 2 3 4 5 6; do hold 40 100 & done; wait"
        several = await runner.run(shell(script, memory_bytes=100 * MB))
        assert (several.fault, several.output[:7]) == ("memory", "so far\n")

    async def test_processes_are_limited(self, runner):
        script = "n=0; while [ $n -lt 40 ]; do sleep 100 & n=$((n+1)); echo started $n; done"
        limited = await runner.run(shell(script, processes=20))
        assert limited.fault == "error"
        assert "started 10\n" in limited.output
        assert "started 21\n" not in limited.output

    async def test_one_disk_limit_covers_everything_that_can_be_written(self, runner):
        script = """for folder in /scratch /tmp "$HOME" /dev/shm; do
            head -c 3000000 /dev/zero >"$folder/x" || exit; done"""
        assert (await runner.run(shell(script, disk_bytes=16 * MB))).fault is None
        assert (await runner.run(shell(script, disk_bytes=10 * MB))).fault == "disk"
        elsewhere = "for f in / /dev /etc /usr /run /home; do (: >$f/x) 2>&- && echo $f; done; :"
        assert await runner.run(shell(elsewhere)) == Outcome()

    async def test_nothing_of_the_host_shows(self, runner, tmp_path, monkeypatch):
        monkeypatch.setenv("A_KEY", "hunter2")
        (secret := tmp_path / "config.toml").write_text("hunter2")
        script = f"""env; cat {secret} /proc/[0-9]*/environ
            for path in /etc/shadow /run/secrets /var/run/secrets {tmp_path}; do
                test -e $path && echo "found $path"; done; echo looked"""
        output = (await runner.run(shell(script))).output
        assert output.endswith("looked\n")
        assert "hunter2" not in output
        assert "found /" not in output

    @pytest.mark.parametrize("network", [False, True])
    async def test_there_is_a_network_only_if_it_is_granted(self, runner, network):
        heard = []

        async def note(reader, writer):
            heard.append(await reader.read(100))
            writer.close()

        async with await asyncio.start_server(note, self.listen_address, 0) as server:
            address = f"{self.host_address}:{server.sockets[0].getsockname()[1]}"
            job = shell(f"timeout 20 git ls-remote git://{address}/x; echo tried", network=network)
            assert (await runner.run(job)).output.endswith("tried\n")
        assert len(heard) == network

    async def test_nothing_is_kept_from_one_job_to_the_next(self, runner):
        folders, name = '/scratch /tmp "$HOME" /dev/shm', new_name()
        leaving = shell(
            f"set -e; for f in {folders}; do : >$f/left; done", {"left": b""}, name=name
        )
        assert await runner.run(leaving) == Outcome()
        looking = shell(
            f"for f in {folders} /tree; do test -e $f/left && echo $f; done; :", name=name
        )
        assert await runner.run(looking) == Outcome()
        assert await runner.sandboxes() == []

    async def test_jobs_at_once_do_not_meet(self, runner):
        jobs = [shell("cat >>/tmp/x; sleep 0.2; cat /tmp/x", given=str(n)) for n in range(4)]
        assert await asyncio.gather(*map(runner.run, jobs)) == [Outcome(str(n)) for n in range(4)]

    async def test_a_child_that_keeps_the_output_open_does_not_hold_it_up(self, runner):
        job = shell("(trap '' HUP TERM; sleep 200; :) & echo done", name=new_name(), seconds=100)
        assert await runner.run(job) == Outcome("done\n")
        assert not processes_of(job.name)

    @pytest.mark.parametrize("after_seconds", [0, 0.005, 0.02, None])
    async def test_cancelling_leaves_nothing(self, runner, after_seconds):
        name = new_name()
        running = asyncio.create_task(runner.run(shell("(sleep 200; :) & sleep 200", name=name)))
        if after_seconds is None:
            await self.wait_until_running(runner, name)
            assert await runner.remove_abandoned() == []
            [listed] = await runner.sandboxes()
            assert (listed.name, listed.in_use) == (name, True)
            assert abs(datetime.now(UTC) - listed.since) < timedelta(minutes=5)
        else:
            await asyncio.sleep(after_seconds)
        running.cancel()
        await asyncio.wait([running])
        assert running.cancelled()
        assert not processes_of(name)
        assert await runner.sandboxes() == []

    async def test_what_a_killed_runner_left_is_listed_and_removed(self, runner, runner_source):
        source = KILLED_RUNNER.format(source=runner_source)
        other = await asyncio.create_subprocess_exec(sys.executable, "-c", source, stdin=-1)
        try:
            other.stdin.write(f"{(name := new_name())}\n".encode())
            await self.wait_until_running(runner, name)
            assert await runner.remove_abandoned() == []
        finally:
            other.kill()
            await other.wait()
        async with asyncio.timeout(120):
            while (left := await runner.sandboxes()) and left[0].in_use:
                await asyncio.sleep(0.1)
        assert [each.name for each in left] == [name]
        assert [each.name for each in await runner.remove_abandoned()] == [name]
        assert await runner.sandboxes() == []
        await until(lambda: not processes_of(name))
