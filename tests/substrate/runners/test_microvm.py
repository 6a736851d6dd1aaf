import asyncio
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from contract.runs import RunLimits
from substrate.runners.microvm.runner import MicroVmRunner
from substrate.runners.runner import Job, Outcome
from substrate.settings.microvm import MicroVm
from tests.support.brokers import until
from tests.support.guests import cloud_kernel, small_system
from tests.support.program_runners import ProgramRunnerContract, new_name, processes_of, shell
from tests.support.workloads import assert_carries_out_a_plan

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bubblewrap")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Shared, so that each snapshot is made once."""
    return tmp_path_factory.mktemp("microvm")


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return MicroVm(
        kernel=str(cloud_kernel()), root=str(small_system(tmp_path_factory.mktemp("root")))
    )


@pytest.fixture(scope="module")
def runner(folder, settings):
    return MicroVmRunner(folder, settings)


@pytest.fixture
def runner_source(folder, settings):
    return (
        "from substrate.runners.microvm.runner import MicroVm, MicroVmRunner\n"
        f"runner = MicroVmRunner(Path('{folder}'), {settings!r})"
    )


def qemu_of(name):
    for process in processes_of(name):
        with suppress(psutil.Error):
            for child in process.children():
                if child.name().startswith("qemu"):
                    return child
    return None


class TestMicroVm(ProgramRunnerContract):
    host_address = "10.0.2.2"
    short_seconds = 5

    async def wait_until_running(self, runner, name):
        await runner.prepare(RunLimits())
        await until(lambda: qemu_of(name))


async def test_restored_guests_share_no_random_state_and_know_the_time(runner):
    job = shell(
        "head -c 16 /dev/urandom | od -An -tx8; cat /proc/sys/kernel/random/boot_id; date +%s"
    )
    await runner.prepare(job.limits)
    # So that the snapshot's own time would be wrong.
    await asyncio.sleep(3)
    said = []
    for _ in range(2):
        before = time.time()
        *random, now = (await runner.run(job)).output.split()
        assert before - 1 <= int(now) + 1 <= time.time() + 2
        said += random
    assert len(set(said)) == 6


async def test_qemu_is_confined_and_its_death_ends_the_job(runner, tmp_path):
    running = asyncio.create_task(runner.run(shell("sleep 200", name=(name := new_name()))))
    await until(lambda: qemu_of(name))
    process = Path(f"/proc/{(qemu := qemu_of(name)).pid}")
    await until(lambda: "Seccomp:\t2" in (process / "status").read_text())
    assert "CapEff:\t0000000000000000" in (process / "status").read_text()
    assert (process / "ns/net").readlink() != Path("/proc/self/ns/net").readlink()
    assert (process / "root/vm/system").exists()
    assert not (process / f"root{tmp_path}").exists()
    qemu.kill()
    assert (await running).fault in ("error", "no_sandbox")
    assert await runner.sandboxes() == []


@pytest.mark.long
async def test_a_damaged_snapshot_is_made_again(runner):
    _, snapshot = await runner.prepare((job := shell("echo ran")).limits)
    snapshot.write_bytes(snapshot.read_bytes()[:1_000_000])
    assert (await runner.run(job)).fault == "no_sandbox"
    assert await runner.run(job) == Outcome("ran\n")


@pytest.mark.long
@pytest.mark.timeout(1800)
async def test_by_default_a_guest_has_the_hosts_programs_and_toolchains(tmp_path):
    (greet := tmp_path / "tools/bin/greet").parent.mkdir(parents=True)
    greet.write_text("#!/bin/sh\necho hello | awk '{ print $1 }'; whoami")
    greet.chmod(0o755)
    settings = MicroVm(kernel=str(cloud_kernel()), accelerator="tcg", restore=False)
    runner = MicroVmRunner(tmp_path / "vm", settings, [tmp_path / "tools"])
    job = shell(f"greet; ls {tmp_path}; test -s /etc/ssl/certs/ca-certificates.crt")
    assert await runner.run(job) == Outcome("hello\njob\ntools\n")


async def test_what_is_missing_is_named(tmp_path, monkeypatch):
    runner = MicroVmRunner(tmp_path, MicroVm(kernel=str(tmp_path / "boot/vmlinuz-1")))
    no_kernel = await runner.run(Job(["true"]))
    assert (no_kernel.fault, "linux-image-cloud-amd64" in no_kernel.output) == ("no_sandbox", True)
    monkeypatch.setenv("PATH", "")
    no_qemu = await runner.run(Job(["true"]))
    assert (no_qemu.fault, "qemu-system-x86" in no_qemu.output) == ("no_sandbox", True)


async def test_a_workload_runs_in_guests(store, temporal, settings):
    await assert_carries_out_a_plan(store, temporal, isolation="microvm", microvm=settings)
    assert list((store.folders.run / "runner" / "guests" / "images").iterdir())
