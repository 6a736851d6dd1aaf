"""A host to install on: a Debian system under runc, with namespaces and cgroups of its own.

It reaches the package indexes through slirp4netns, an ordinary process, so this machine gains no
interface, route or firewall rule.
"""

import json
import os
import secrets
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.compose import CHECKOUT
from tests.support.debian import PATH, index_variables, require_programs
from tests.support.network import in_network
from tests.support.world import eventually

SOURCE = "/root/human42"
# None that reaches the clock, the kernel's modules or the hardware.
_CAPABILITIES = """
    AUDIT_WRITE CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL MKNOD NET_ADMIN
    NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_ADMIN SYS_CHROOT SYS_PTRACE
"""
# The kernel's settings are this machine's too, apart from those of the network.
_WALL_IN = """
    mount --bind /proc/sys/net /proc/sys/net && mount --rbind /proc/sys /proc/sys &&
    mount -o remount,bind,ro /proc/sys && mount --make-rshared / && exec "$@"
"""
_OVERLAY = """
    mount -t overlay -o "lowerdir=$1,upperdir=changes,workdir=work" overlay root && shift &&
    exec "$@"
"""


class Machine:
    def __init__(self, folder):
        self.folder, self.name, self.pid = folder, f"human42-{secrets.token_hex(4)}", None
        self.runc = ["runc", "--root", folder / "runc"]

    def run(self, *command, seconds=600, **options):
        """As root, in the copy of the checkout."""
        inside = [*self.runc, "exec", "--cwd", SOURCE, self.name, *command]
        options = {"capture_output": True, "text": True} | options
        return subprocess.run(inside, timeout=seconds, **options)

    def must(self, *command, **options):
        done = self.run(*command, **options)
        assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"[-8000:]
        return done.stdout

    def file(self, path):
        return Path(f"/proc/{self.pid}/root") / Path(SOURCE, path).relative_to("/")

    def inside(self):
        """Sockets, threads and processes that this thread makes meanwhile are in its network."""
        return in_network(f"/proc/{self.pid}/ns/net")

    def started(self):
        state = subprocess.run([*self.runc, "state", self.name], capture_output=True).stdout
        state = json.loads(state or "{}")
        self.pid = state.get("pid")
        return state.get("status") == "running"


@contextmanager
def machine(system, folder, init, mounts=()):
    """It runs `init` on an overlay of the system. `mounts` pairs folders here and there."""
    require_programs("runc", "slirp4netns")
    host = Machine(folder)
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder)
        for name in ("changes/etc", "work", "root"):
            (folder / name).mkdir(parents=True)
        (folder / "changes/etc/resolv.conf").write_text("nameserver 10.0.2.3\n")
        (folder / "changes/etc/hosts").write_text("127.0.0.1 localhost host\n")
        copy_checkout(Path(f"{folder}/changes{SOURCE}"))
        (folder / "changes/root").chmod(0o700)
        (folder / "config.json").write_text(json.dumps(_spec(host.name, init, mounts), default=str))
        log = stack.enter_context((folder / "console.log").open("w"))
        quietly = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "cwd": folder}
        booting = ["unshare", "--mount", "sh", "-c", _OVERLAY, "sh", system, *host.runc, "run"]
        booted = stack.enter_context(subprocess.Popen([*booting, host.name], **quietly))
        stack.callback(subprocess.run, [*host.runc, "kill", host.name, "KILL"], **quietly)
        eventually(lambda: host.started() or booted.poll() is not None)
        assert booted.poll() is None, Path(log.name).read_text()
        # It ends when the other end of this pipe closes.
        leash, held = os.pipe()
        wiring = ["slirp4netns", "--configure", "--disable-host-loopback", f"--exit-fd={leash}"]
        wiring += ["--mtu=65520", str(host.pid), "tap0"]
        stack.enter_context(subprocess.Popen(wiring, pass_fds=[leash], **quietly))
        stack.callback(os.close, held)
        os.close(leash)
        eventually(lambda: "tap0" in Path(f"/proc/{host.pid}/net/route").read_text())
        yield host


def copy_checkout(target):
    """What git would commit, so with none of a developer's own settings or keys."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=CHECKOUT, text=True).split("\0"):
        if (CHECKOUT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, target / name)


def _spec(name, init, mounts):
    def mount(target, kind, *options):
        return {"destination": target, "type": kind, "source": kind, "options": options}

    capabilities = [f"CAP_{each}" for each in _CAPABILITIES.split()]
    variables = index_variables() | {"PATH": PATH, "HOME": "/root", "container": "runc"}
    namespaces = ("cgroup", "ipc", "mount", "network", "pid", "uts")
    # runc adds /dev/null and its like. Docker's containers ask for the console too.
    console = {"allow": True, "type": "c", "major": 5, "minor": 1, "access": "rwm"}
    return {
        "ociVersion": "1.0.2",
        "hostname": "host",
        "root": {"path": "root"},
        "process": {
            "args": ["sh", "-c", _WALL_IN, "sh", *init],
            "cwd": "/",
            "env": [f"{key}={value}" for key, value in variables.items()],
            "user": {"uid": 0, "gid": 0},
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities),
        },
        "mounts": [
            mount("/proc", "proc"),
            mount("/dev", "tmpfs", "mode=755"),
            mount("/dev/pts", "devpts", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"),
            mount("/dev/shm", "tmpfs", "mode=1777"),
            mount("/run", "tmpfs", "mode=755"),
            mount("/sys", "sysfs", "ro"),
            mount("/sys/fs/cgroup", "cgroup", "rw"),
            *(mount(there, "bind", "rbind") | {"source": here} for here, there in mounts),
        ],
        "linux": {
            "cgroupsPath": name,
            "namespaces": [{"type": each} for each in namespaces],
            "resources": {"devices": [{"allow": False, "access": "rwm"}, console]},
        },
    }
