"""Debian systems in folders of the cache, made from the mirror that this machine's apt uses."""

import asyncio
import hashlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from human42.stack.cache import fill_once
from substrate.settings.folders import Folders
from tests.support.store import quiet

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_AUTHORITIES = Path("/usr/local/share/ca-certificates")
_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


def require_programs(*programs):
    if sys.platform != "linux" or os.geteuid():
        pytest.skip("it needs Linux, and root")
    if missing := [each for each in programs if not shutil.which(each)]:
        pytest.skip(f"it needs {', '.join(missing)}")


def index_variables():
    """With these, a system that is made here reaches the package indexes that this one does."""
    asking = [sys.executable, "-m", "pip", "config", "get", "global.index-url"]
    index = os.environ.get("PIP_INDEX_URL") or _said(*asking, check=False).strip()
    variables = {name: value for name, value in os.environ.items() if name.startswith("HF_HUB_")}
    variables |= {"PIP_CERT": _BUNDLE, "SSL_CERT_FILE": _BUNDLE, "PIP_DEFAULT_TIMEOUT": "180"}
    return variables | ({"PIP_INDEX_URL": index} if index else {})


def debian(suite, *packages):
    """The smallest system of that suite with those packages. Never write in it."""
    require_programs("apt-get", "debootstrap")

    def install(root):
        subprocess.run(["cp", "-a", base, root], check=True)
        shutil.copy("/etc/resolv.conf", root / "etc")
        if _AUTHORITIES.exists():
            shutil.copytree(_AUTHORITIES, f"{root}{_AUTHORITIES}", dirs_exist_ok=True)
        (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
        (root / "usr/sbin/policy-rc.d").chmod(0o755)
        (root / "etc/dpkg/dpkg.cfg.d/unsynced").write_text("force-unsafe-io\n")
        script = 'apt-get update && apt-get install -y --no-install-recommends "$@"'
        script += " && apt-get clean && rm -r /var/lib/apt/lists/*"
        _apart("chroot", root, "sh", "-c", script, "sh", "ca-certificates", *packages)

    def bootstrap(root):
        _apart("debootstrap", "--variant=minbase", suite, root, _mirror())

    base = _cached(suite, bootstrap)
    return _cached(f"{suite}-{hashlib.sha256(repr(packages).encode()).hexdigest()[:8]}", install)


def _mirror():
    listing = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    return next(iter(_said(*listing).split()), None) or pytest.skip("apt knows no Debian mirror")


def _cached(name, make):
    folder = Folders.from_environment().cache / "debian" / name

    async def fill():
        shutil.rmtree(folder / "root", ignore_errors=True)
        make(folder / "root")

    with ThreadPoolExecutor() as thread:
        return thread.submit(asyncio.run, fill_once(folder, fill, quiet())).result() / "root"


def _apart(*command):
    """Whatever it mounts or starts goes when it ends."""
    variables = {"PATH": PATH, "DEBIAN_FRONTEND": "noninteractive"}
    apart = ["unshare", "--mount", "--pid", "--mount-proc", "--kill-child"]
    done = subprocess.run([*apart, *command], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


def _said(*command, check=True):
    return subprocess.run(command, capture_output=True, text=True, check=check).stdout
