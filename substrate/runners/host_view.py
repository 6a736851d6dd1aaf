"""What a job is shown of this host: its programs, and nothing of its people or its worlds."""

import os
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from substrate.runners.runner import SCRATCH
from substrate.settings.folders import Folders

JOB_ID: Final = 1000
HOME: Final = "/home/job"
WRITABLE: Final = (SCRATCH, HOME, "/tmp", "/var/tmp", "/dev/shm")  # noqa: S108
# Written for the job, since the host's own name its people and its neighbours.
OWN_FILES: Final = {
    "/etc/passwd": f"job:x:{JOB_ID}:{JOB_ID}:job:{HOME}:/bin/sh\n",
    "/etc/group": f"job:x:{JOB_ID}:\n",
    "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
}
SYSTEM: Final = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# Named one by one, since others, such as gitconfig and pip.conf, can hold passwords.
_IN_ETC: Final = (
    *("alternatives", "ld.so.cache", "os-release", "protocols", "services", "mime.types"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust"),
    *("ca-certificates/extracted", "fonts", "java-*-openjdk"),
)
_OWN_PACKAGES: Final = ("contract", "domains", "mind", "roster", "substrate")


def system_folders() -> list[Path]:
    in_etc = [path for pattern in _IN_ETC for path in Path("/etc").glob(pattern)]
    return [*map(Path, SYSTEM), *in_etc]


def own_python() -> list[Path]:
    """Never a whole prefix, which can be a home folder or hold a pip.conf."""
    prefixes = [Path(sys.prefix), Path(sys.base_prefix), Path(sys.base_prefix).resolve()]
    return [
        *(prefix / part for prefix in prefixes for part in ("lib", "lib64", "pyvenv.cfg")),
        *(Path(__file__).parents[2] / name for name in _OWN_PACKAGES),
        Path(sys.executable).resolve(),
        # The interpreter in which a patch's hooks are tried.
        Path(sysconfig.get_path("scripts")) / "monty",
    ]


def job_environment(toolchains: Iterable[Path]) -> dict[str, str]:
    path = [*(str(each / "bin") for each in toolchains), "/usr/local/bin", "/usr/bin", "/bin"]
    return {
        "PATH": os.pathsep.join(path),
        "HOME": HOME,
        "USER": "job",
        "LANG": "C.UTF-8",
        # Otherwise it starts a thread for each core, and they count as processes.
        "OPENBLAS_NUM_THREADS": "1",
    }


def toolchain_folders(toolchains: Iterable[str | Path]) -> list[Path]:
    return [Path(os.path.abspath(Path(each).expanduser())) for each in toolchains]


@dataclass(frozen=True)
class HostView:
    shown: Sequence[Path]
    # Private folders that lie inside a shown one. What is shown inside them stays shown.
    covered: Sequence[Path]

    @classmethod
    def of(cls, wanted: Iterable[Path], runner_folder: Path) -> "HostView":
        homes = [runner_folder, Folders.from_environment().home]
        with suppress(RuntimeError):
            homes.append(Path.home())
        # A service's account can have / or /bin for a home.
        private = {each.resolve() for each in homes if os.path.isdir(each)}
        private -= {Path(each).resolve() for each in ("/", *SYSTEM)}
        present = [path for path in dict.fromkeys(wanted) if os.path.exists(path)]
        shown = [path for path in present if path.resolve() not in private]
        covered = {
            path / home.relative_to(path.resolve())
            for path in shown
            for home in private
            if home.is_relative_to(path.resolve())
        }
        return cls(shown, sorted(covered))

    def mounts(self, under: str = "") -> list[str]:
        """As arguments of bubblewrap."""
        arguments: list[str] = []
        sealing: list[str] = []
        showing: dict[Path, bool] = {}
        for path in sorted({*self.shown, *self.covered}):
            inside_shown = next((showing[up] for up in path.parents if up in showing), False)
            showing[path] = path not in self.covered
            if showing[path] and not inside_shown:
                # Left to bubblewrap, the folders above it would be closed to other users.
                arguments += ["--dir", f"{under}{path.parent}"]
                arguments += ["--ro-bind", str(path), f"{under}{path}"]
            elif inside_shown and not showing[path]:
                arguments += ["--tmpfs", f"{under}{path}"]
                sealing += ["--remount-ro", f"{under}{path}"]
        return arguments + sealing

    def shows(self, path: Path) -> bool:
        nearest = (up for up in (path, *path.parents) if up in self.shown or up in self.covered)
        return next(nearest, None) in self.shown
