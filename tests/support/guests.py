"""A kernel and a small system for microVMs, from a Debian package and the programs at hand."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock

from substrate.settings.folders import Folders

PROGRAMS = """sh git tar cat chmod cp date env head id ln ls mkdir mkfifo printf rm sha256sum sleep
    tail timeout true wc od awk false grep mv touch tr""".split()  # noqa: SIM905


def cloud_kernel():
    """It is unpacked into the cache, since installing it would change how this host boots."""
    (cache := Folders.from_environment().cache).mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "cloud-kernel.lock"):
        if not (unpacked := cache / "cloud-kernel").exists():
            needs = subprocess.getoutput("apt-cache depends linux-image-cloud-amd64")
            if not (package := re.search(r"Depends: (linux-image-\S+)", needs)):
                pytest.skip("apt knows no linux-image-cloud-amd64, which only Debian has.")
            with tempfile.TemporaryDirectory(dir=cache) as folder:
                subprocess.run(["apt-get", "-qq", "download", package[1]], cwd=folder, check=True)
                subprocess.run(["dpkg", "-x", *Path(folder).iterdir(), f"{folder}/all"], check=True)
                Path(folder, "all").rename(unpacked)
    return next(unpacked.glob("boot/vmlinuz-*"))


def small_system(root):
    """Packing all of /usr takes a minute, and the shared suite needs only these."""
    programs = [shutil.which(name, path="/usr/bin:/bin") for name in PROGRAMS]
    linked = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=True).stdout
    for path in {*programs, *re.findall(r"(/\S+) \(0x", linked)}:
        (copy := root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    for folder in ("usr/lib/locale/C.utf8", "usr/share/git-core/templates"):
        shutil.copytree(f"/{folder}", root / folder)
    (root / "bin").symlink_to("usr/bin")
    return root
