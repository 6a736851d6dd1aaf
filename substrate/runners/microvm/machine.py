"""One QEMU process, which has no capabilities and can write to nothing but its job's disk."""

import asyncio
import hashlib
import json
import re
import secrets
import shutil
import socket
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Final

from substrate.runners.microvm.programs import NoSandbox, Programs
from substrate.runners.sandbox_folders import uninterrupted

# A guest's disks, in its sandbox's folder.
JOB_DISK: Final = "job.squashfs"
SCRATCH_DISK: Final = "scratch.ext4"
_START_SECONDS: Final = 180
# What separates a job from the host is the machine, and not the guest's kernel.
_KERNEL_OPTIONS: Final = "console=ttyS0 quiet panic=-1 reboot=t mitigations=off"
_SECCOMP: Final = "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"


@dataclass(frozen=True)
class Hardware:
    """A snapshot can be restored only on the same."""

    programs: Programs
    system_disk: Path
    initial_file_system: Path
    kvm: bool
    cpus: int
    memory_mib: int


def snapshot_name(hardware: Hardware) -> str:
    # After the host's next boot, its processor or its KVM may be another.
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    changed = [
        each.stat().st_mtime_ns for each in (hardware.programs.qemu, hardware.programs.kernel)
    ]
    images = (hardware.system_disk.name, hardware.initial_file_system.name)
    described = repr((boot, changed, images, _command(hardware, False, 0, 0)))
    return hashlib.sha256(described.encode()).hexdigest()[:16]


class Machine:
    def __init__(
        self,
        port: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        monitor: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        monitor_socket: socket.socket,
    ) -> None:
        self.from_guest, self._to_guest = port
        self._answers, _ = monitor
        self._monitor = monitor_socket

    async def booted(self) -> None:
        await self._expect(b"ready\n")

    async def save(self, snapshot: Path) -> None:
        with await self._migration("migrate") as stream, snapshot.open("wb") as file:
            stream.settimeout(_START_SECONDS)
            with stream.makefile("rb") as state:
                await uninterrupted(asyncio.to_thread(shutil.copyfileobj, state, file))
        while (status := (await self._ask("query-migrate"))["status"]) != "completed":
            if status == "failed":
                raise EOFError
            await asyncio.sleep(0.01)

    async def restore(self, snapshot: Path) -> None:
        with await self._migration("migrate-incoming") as stream, snapshot.open("rb") as file:
            stream.settimeout(_START_SECONDS)
            await uninterrupted(asyncio.to_thread(stream.sendfile, file))
        while not (await self._ask("query-status"))["running"]:
            await asyncio.sleep(0.002)

    async def start_job(self) -> None:
        """A restored guest has the clock and the random state of its snapshot until now."""
        self._to_guest.write(f"{round(time.time())} {secrets.token_hex(32)}\n".encode())
        async with asyncio.timeout(_START_SECONDS):
            await self._expect(b"started\n")

    async def _expect(self, word: bytes) -> None:
        if await self.from_guest.readexactly(len(word)) != word:
            raise EOFError

    async def _migration(self, command: str) -> socket.socket:
        """Through a socket, since QEMU has deprecated migrating through a file's descriptor."""
        await self._ask("qmp_capabilities")
        await self._ask("migrate-set-parameters", {"max-bandwidth": 2**40})
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                await self._ask("getfd", {"fdname": "state"}, theirs.fileno())
            await self._ask(command, {"uri": "fd:state"})
        except BaseException:
            ours.close()
            raise
        return ours

    async def _ask(self, command: str, arguments: object = None, *descriptors: int) -> Any:
        request = json.dumps({"execute": command, "arguments": arguments or {}})
        socket.send_fds(self._monitor, [request.encode()], descriptors)
        while "return" not in (answer := json.loads(await self._answers.readuntil(b"\n"))):
            if "error" in answer:
                raise NoSandbox(f"QEMU refused {command}: {answer['error']['desc']}")
        return answer["return"]


@asynccontextmanager
async def machine(
    hardware: Hardware, folder: Path, *, network: bool = False, snapshot: Path | None = None
) -> AsyncIterator[Machine]:
    """A guest that waits for its job. It is booted, unless there is a snapshot to restore."""
    async with AsyncExitStack() as stack:
        port, their_port = map(stack.enter_context, socket.socketpair())
        monitor, their_monitor = map(stack.enter_context, socket.socketpair())
        theirs = (their_port.fileno(), their_monitor.fileno())
        command = _command(hardware, network, *theirs) + ["-incoming", "defer"] * bool(snapshot)
        access = _access(hardware, folder, network)
        qemu = await stack.enter_async_context(
            hardware.programs.started(folder, access, command, theirs)
        )
        their_port.close()
        their_monitor.close()
        streams = []
        for each in (port, monitor):
            streams.append(stream := await asyncio.open_unix_connection(sock=each))
            stack.callback(stream[1].transport.abort)
        guest = Machine(streams[0], streams[1], monitor)
        try:
            async with asyncio.timeout(_START_SECONDS):
                await (guest.restore(snapshot) if snapshot else guest.booted())
            yield guest
        except (EOFError, OSError) as error:
            await qemu.stop()
            raise NoSandbox(f"The guest did not start: {qemu.said.text or repr(error)}") from None


@cache
def _emulated_clock() -> str:
    """On a busy host an emulated guest fails to measure its clock, and hangs. So it is told.

    It reads the host's time stamp counter, whose megahertz Linux gives, doubled, as BogoMIPS.
    """
    bogomips = re.findall(r"^bogomips\s*: ([\d.]+)", Path("/proc/cpuinfo").read_text(), re.M)[0]
    return f"tsc_early_khz={round(float(bogomips) * 500)} tsc=reliable no_timer_check"


def _access(hardware: Hardware, folder: Path, network: bool) -> list[str | Path]:
    access: list[str | Path] = [
        *("--ro-bind", hardware.programs.kernel, "/vm/kernel"),
        *("--ro-bind", hardware.initial_file_system, "/vm/initial"),
        *("--ro-bind", hardware.system_disk, "/vm/system"),
        *("--ro-bind", folder / JOB_DISK, "/vm/job"),
        *("--bind", folder / SCRATCH_DISK, "/vm/scratch"),
    ]
    if hardware.kvm:
        access += ["--dev-bind", "/dev/kvm", "/dev/kvm"]
    if network:
        access += ["--share-net", "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf"]
    return [*access, "--remount-ro", "/dev", "--remount-ro", "/"]


def _command(hardware: Hardware, network: bool, port: int, monitor: int) -> list[str]:
    options = _KERNEL_OPTIONS if hardware.kvm else f"{_KERNEL_OPTIONS} {_emulated_clock()}"
    command = [
        *(str(hardware.programs.qemu), "-nodefaults", "-no-user-config", "-no-reboot"),
        *("-sandbox", _SECCOMP, "-display", "none", "-serial", "stdio"),
        *("-machine", "microvm,rtc=on,mem-merge=off,dump-guest-core=off"),
        *("-accel", "kvm" if hardware.kvm else "tcg", "-cpu", "host" if hardware.kvm else "max"),
        *("-smp", str(hardware.cpus), "-m", str(hardware.memory_mib)),
        *("-kernel", "/vm/kernel", "-initrd", "/vm/initial", "-append", options),
        *("-global", "virtio-mmio.force-legacy=false"),
        *("-chardev", f"socket,id=monitor,fd={monitor}", "-mon", "monitor,mode=control"),
        *("-chardev", f"socket,id=port,fd={port}", "-device", "virtio-serial-device,max_ports=2"),
        *("-device", "virtserialport,chardev=port,nr=1"),
        # Without a network the card is still there, on an empty hub, so one snapshot serves both.
        *("-netdev", "user,id=net,ipv6=off" if network else "hubport,id=net,hubid=0"),
        *("-device", "virtio-net-device,netdev=net"),
    ]
    for disk in ("system", "job", "scratch"):
        how = "cache=unsafe" if disk == "scratch" else "readonly=on"
        command += [
            "-drive",
            f"id={disk},file=/vm/{disk},format=raw,if=none,file.locking=off,{how}",
        ]
        command += ["-device", f"virtio-blk-device,drive={disk},serial={disk}"]
    return command
