"""What the host gives a guest: its first file system, and the settings of its one job."""

import lzma
import re
import shlex
import stat
import struct
from pathlib import Path, PurePosixPath
from typing import Final

from substrate.runners.host_view import JOB_ID, OWN_FILES, WRITABLE
from substrate.runners.microvm.programs import Programs
from substrate.runners.runner import ARTIFACT, SCRATCH, TREE, Job

# One that the kernel has no file for is taken to be built in.
_MODULES: Final = (
    *("virtio_mmio", "virtio_blk", "virtio_console", "virtio_net"),
    *("squashfs", "overlay", "ext4"),
)
# Writing a seed to /dev/urandom changes nothing until the kernel next reseeds, which can be a
# minute later. Only an ioctl forces it, and busybox has no command for that one.
_RESEED: Final = bytes.fromhex(
    "b810000000"  # mov eax, 16      ioctl(
    "31ff"  # xor edi, edi             standard input,
    "be07520000"  # mov esi, 0x5207    RNDRESEEDCRNG)
    "0f05"  # syscall
    "89c7"  # mov edi, eax           exit(its result)
    "b83c000000"  # mov eax, 60
    "0f05"  # syscall
)


def initial_file_system(programs: Programs) -> bytes:
    files = {
        "init": Path(__file__).with_name("init.sh").read_bytes(),
        "bin/busybox": programs.busybox.read_bytes(),
        "bin/reseed": _executable(_RESEED),
        # QEMU's resolver, which a guest reaches only if the job has a network.
        "skeleton/etc/resolv.conf": b"nameserver 10.0.2.3\n",
        **{f"skeleton{path}": text.encode() for path, text in OWN_FILES.items()},
    }
    for number, (name, module) in enumerate(_modules(programs.modules).items()):
        files[f"modules/{number:02}-{name}.ko"] = module
    mount_points = [f"skeleton{path}" for path in (TREE, "/proc", "/sys", *WRITABLE)]
    above = {str(up) for path in [*files, *mount_points] for up in PurePosixPath(path).parents}
    entries = [(name, stat.S_IFDIR, b"") for name in sorted({*above, *mount_points})]
    entries += [(name, stat.S_IFREG, content) for name, content in files.items()]
    return b"".join(_cpio_entry(*entry) for entry in [*entries, ("TRAILER!!!", 0, b"")])


def job_settings(job: Job, environment: dict[str, str], marker: str) -> bytes:
    """A piece of shell, which init.sh reads."""
    values = {
        "user": JOB_ID,
        "writable": " ".join(WRITABLE),
        "artifact": ARTIFACT,
        "network": int(job.network),
        "memory_bytes": job.limits.memory_bytes,
        "processes": job.limits.processes,
        "marker": marker,
    }
    command = [
        *("/bin/env", "-i", *(f"{name}={value}" for name, value in environment.items())),
        *("/bin/nsenter", "-F", "-r/root", f"-w/root{SCRATCH}", f"-S{JOB_ID}", f"-G{JOB_ID}", "--"),
        *("/bin/sh", "-c", 'exec "$@"', "sh", *job.command),
    ]
    lines = [f"{name}={shlex.quote(str(value))}" for name, value in values.items()]
    return "\n".join([*lines, f"set -- {shlex.join(command)}\n"]).encode()


def _modules(folder: Path) -> dict[str, bytes]:
    """Each after those that it needs. A kernel that is only unpacked has no modules.dep."""
    available = {path.name.partition(".")[0]: path for path in folder.rglob("*.ko*")}
    ordered: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name not in ordered and (path := available.get(name)):
            module = (lzma.decompress if path.suffix == ".xz" else bytes)(path.read_bytes())
            for needed in b",".join(re.findall(rb"\0depends=([\w,-]*)", module)).split(b","):
                add(needed.decode())
            ordered[name] = module

    for name in _MODULES:
        add(name)
    return ordered


def _executable(code: bytes) -> bytes:
    """A static x86-64 ELF file: its header, one segment that is the whole file, and the code."""
    address, header_bytes, segment_bytes = 0x400000, 64, 56
    start = header_bytes + segment_bytes
    header = struct.pack(
        "<16sHHIQQQIHHH6x",
        *(b"\x7fELF\x02\x01\x01", 2, 62, 1, address + start, header_bytes, 0, 0),
        *(header_bytes, segment_bytes, 1),
    )
    size = start + len(code)
    return header + struct.pack("<IIQQQQQQ", 1, 5, 0, address, address, size, size, 4096) + code


def _cpio_entry(name: str, kind: int, content: bytes) -> bytes:
    """In the "newc" format, which is the one that the kernel unpacks."""
    fields = (0, kind | 0o755, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
    header = f"070701{''.join(f'{field:08x}' for field in fields)}{name}\0".encode()
    return b"".join(part + bytes(-len(part) % 4) for part in (header, content))
