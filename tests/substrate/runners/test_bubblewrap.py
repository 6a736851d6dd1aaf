import asyncio
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from contract.runs import RunLimits
from substrate.runners.bubblewrap import Bubblewrap
from substrate.runners.runner import Job, Outcome
from tests.support.brokers import until
from tests.support.program_runners import ProgramRunnerContract, new_name, processes_of, shell

pytestmark = pytest.mark.usefixtures("bubblewrap")


@pytest.fixture
def runner(tmp_path):
    return Bubblewrap(tmp_path / "sandboxes")


@pytest.fixture
def runner_source(tmp_path):
    return (
        "from substrate.runners.bubblewrap import Bubblewrap\n"
        f"runner = Bubblewrap(Path('{tmp_path}/sandboxes'))"
    )


class TestBubblewrap(ProgramRunnerContract):
    pass


DYING_RUNNERS = """
import asyncio, os, sys, time
from pathlib import Path
from substrate.runners.runner import Job
from substrate.runners.watched_job import WatchedJob
{source}

async def die_soon(watched):
    time.sleep(milliseconds / 1000)
    os._exit(0)

WatchedJob.outcome, name = die_soon, input()
for milliseconds in range(25):
    if not os.fork():
        asyncio.run(runner.run(Job(["sh", "-c", "sleep 200; :", name])))
    os.wait()
    assert len(asyncio.run(runner.remove_abandoned())) == 1
"""


async def test_a_runner_that_dies_while_a_sandbox_is_being_made_leaves_no_process(runner_source):
    source, name = DYING_RUNNERS.format(source=runner_source), new_name()
    dying = await asyncio.create_subprocess_exec(sys.executable, "-c", source, stdin=-1)
    await dying.communicate(name.encode())
    assert dying.returncode == 0
    await until(lambda: not processes_of(name))


async def test_a_toolchain_is_on_the_path_without_the_homes_inside_it(tmp_path, monkeypatch):
    tools = tmp_path / "tools"
    for path in ("bin/greet", "owner/.netrc", "owner/node/bin/node", "world/config.toml"):
        (tools / path).parent.mkdir(parents=True, exist_ok=True)
        (tools / path).write_text("#!/bin/sh\necho hello")
        (tools / path).chmod(0o755)
    monkeypatch.setenv("HOME", str(tools / "owner"))
    monkeypatch.setenv("HUMAN42_HOME", str(tools / "world"))
    runner = Bubblewrap(tools / "sandboxes", [tools, "~", "~/node"])
    script = (
        f"greet; node; cd {tools}; find . -type f | sort; touch x owner/x 2>&1 | grep -c Read-only"
    )
    assert await runner.run(shell(script)) == Outcome(
        "hello\nhello\n./bin/greet\n./owner/node/bin/node\n2\n"
    )


def test_a_python_that_lives_in_a_home_shows_nothing_else_of_it(tmp_path):
    venv.create(home := tmp_path / "home", symlinks=True)
    [packages] = home.glob("lib/*/site-packages")
    (packages / "ours.pth").write_text("\n".join(sys.path))
    for name in ("config.toml", "pip.conf", "bin/with-a-key"):
        (home / name).write_text("hunter2")
    looking = f"import os, sys; print(sys.prefix, *os.listdir('{home}/bin'), *os.listdir('{home}'))"
    source = f"""import asyncio, pathlib, sys
from substrate.runners.bubblewrap import Bubblewrap, Job
runner = Bubblewrap(pathlib.Path("{home}/run"))
print(asyncio.run(runner.run(Job([sys.executable, "-c", {looking!r}]))).output)"""
    environment = {**os.environ, "HOME": str(home), "HUMAN42_HOME": str(home)}
    said = subprocess.check_output([home / "bin/python", "-c", source], env=environment, text=True)
    assert set(said.split()) - {"lib64"} == {str(home), "python", "bin", "lib", "pyvenv.cfg"}


async def test_a_job_has_a_name_and_only_its_three_streams(runner):
    assert await runner.run(shell("whoami; ls /proc/$$/fd; :")) == Outcome("job\n0\n1\n2\n")


async def test_a_job_cannot_make_a_namespace_in_which_to_mount_a_disk(runner):
    refused = await runner.run(Job(["unshare", "--user", "true"]))
    assert (refused.fault, "unshare failed" in refused.output) == ("error", True)


async def test_a_network_comes_with_a_resolver_and_authorities(runner):
    script = "cat /etc/resolv.conf; test -s /etc/ssl/certs/ca-certificates.crt"
    resolver = Path("/etc/resolv.conf").read_text()
    assert await runner.run(shell(script, network=True)) == Outcome(resolver)
    assert "No such file" in (await runner.run(shell(script))).output


async def test_memory_that_forks_share_counts_once(runner):
    source = "import os, time; held = b'x' * 60_000_000; os.fork(); os.fork(); time.sleep(0.3)"
    job = Job([sys.executable, "-c", source], limits=RunLimits(memory_bytes=150_000_000))
    assert await runner.run(job) == Outcome()


async def test_a_sandbox_that_cannot_be_made_says_why(runner, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="small letters"):
        await runner.run(Job(["true"], name="../up"))
    clashing = await runner.run(Job(["true"], {"a": b"", "a/b": b""}))
    assert clashing == Outcome("The sandbox could not be made: File exists.", "no_sandbox")
    lacking = await Bubblewrap(tmp_path / "other", ["/opt/absent"]).run(Job(["true"]))
    assert lacking == Outcome("The toolchain /opt/absent is not a folder.", "no_sandbox")
    (refusing := tmp_path / "bwrap").write_text("#!/bin/sh\necho No namespaces >&2; exit 1")
    refusing.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert await runner.run(Job(["true"])) == Outcome("No namespaces\n", "no_sandbox")
    assert await runner.sandboxes() == []


@pytest.mark.skipif(os.geteuid() != 0, reason="It is about root.")
def test_a_root_that_cannot_be_given_up_still_has_a_limit_on_processes(tmp_path):
    script = "for n in $(seq 40); do sleep 100 & done; wait"
    source = f"""import asyncio, pathlib
from contract.runs import RunLimits
from substrate.runners.bubblewrap import Bubblewrap, Job
job = Job(["sh", "-c", "{script}"], limits=RunLimits(processes=20))
outcome = asyncio.run(Bubblewrap(pathlib.Path("{tmp_path}")).run(job))
print(outcome.fault, outcome.output.strip())"""
    as_in_a_container = ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"]
    said = subprocess.check_output([*as_in_a_container, sys.executable, "-c", source], text=True)
    assert said == "error It was stopped for having too many processes.\n"


@pytest.mark.parametrize(("deaths", "fault"), [(1, None), (2, "no_sandbox")])
async def test_a_sandbox_that_dies_before_its_job_begins_is_made_once_more(
    runner, monkeypatch, deaths, fault
):
    layers, dying = runner._layers, [["/bin/false"]] * deaths
    monkeypatch.setattr(runner, "_layers", lambda *given: dying.pop() if dying else layers(*given))
    assert (await runner.run(shell("true"))).fault == fault
