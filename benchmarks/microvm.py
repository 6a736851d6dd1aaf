"""A job in a guest that is restored from a snapshot, beside the same job in one that boots."""

import time
from pathlib import Path

from benchmarks.report import figure, ratio
from contract.runs import RunLimits
from substrate.runners.microvm.runner import MicroVmRunner
from substrate.runners.runner import Job, Outcome
from substrate.settings.microvm import MicroVm
from tests.support.guests import cloud_kernel, small_system

ROUNDS = 7


async def microvm(home: Path) -> None:
    system = {"kernel": str(cloud_kernel()), "root": str(small_system(home / "root"))}
    runners = {
        each: MicroVmRunner(home / "vm", MicroVm(**system, restore=each)) for each in (True, False)
    }
    for runner in runners.values():
        hardware, _ = await runner.prepare(RunLimits())
    print(f"  under {'KVM' if hardware.kvm else 'TCG'}, with {hardware.memory_mib} MiB")
    seconds: dict[bool, list[float]] = {True: [], False: []}
    for number in range(ROUNDS):
        for restore in sorted(runners, reverse=bool(number % 2)):
            began = time.perf_counter()
            outcome = await runners[restore].run(Job(["cat", "/tree/a"], {"a": b"ran"}))
            seconds[restore].append(time.perf_counter() - began)
            if outcome != Outcome("ran"):
                raise SystemExit(f"A job failed: {outcome.output}")
    figure("a whole job, restored", seconds[True], " s")
    figure("a whole job, booted", seconds[False], " s")
    ratio("ratio", seconds[True], seconds[False], at_most=1 / 3)
