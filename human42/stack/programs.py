"""Fetches the pinned programs of the embedded stack from conda-forge."""

import hashlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import rattler

from contract.errors import Unavailable
from human42.stack.cache import fill_once
from human42.stack.progress import Progress


@dataclass(frozen=True)
class Program:
    """A server that is fetched into the cache, such as PostgreSQL."""

    label: str
    package: str
    version: str
    build: str = "*"

    @property
    def spec(self) -> str:
        return f"{self.package} =={self.version} {self.build}"

    def folder(self, cache: Path) -> Path:
        pin = hashlib.sha256(self.spec.encode()).hexdigest()[:8]
        return cache / "programs" / f"{self.package}-{pin}"


# A new major version cannot open the data of the last: it needs a tested upgrade step.
POSTGRES: Final = Program("PostgreSQL", "postgresql", "18.6")
TEMPORAL: Final = Program("Temporal", "temporalio-cli", "1.7.0")
LLAMA_CUDA: Final = Program("the model server for this GPU", "llama.cpp", "7880", "cuda*")
BUBBLEWRAP: Final = Program("the sandbox", "bubblewrap", "0.11.1")


class _DownloadReporter(rattler.InstallerReporter):
    def __init__(self, arrived: Callable[[int], None]) -> None:
        self._arrived = arrived
        self._bytes: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._bytes[download_idx] = progress
        self._arrived(sum(self._bytes.values()))


async def fetch_program(program: Program, cache: Path, progress: Progress) -> Path:
    """Returns its `bin` folder. Packages that have arrived are kept for the next attempt."""
    prefix = program.folder(cache)

    async def install() -> None:
        try:
            records = await rattler.solve(
                ["conda-forge"],
                [program.spec],
                gateway=rattler.Gateway(cache_dir=cache / "conda" / "index"),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            total_bytes = sum(record.size or 0 for record in records)
            with progress.downloading(program.label, total_bytes) as arrived:
                await rattler.install(
                    records,
                    prefix,
                    cache_dir=cache / "conda" / "packages",
                    show_progress=False,
                    # The protocol's other methods do nothing, which mypy takes for abstract.
                    reporter=_DownloadReporter(arrived),  # type: ignore[abstract]
                )
        # rattler's errors share no base class.
        except Exception as error:
            raise Unavailable(
                f"{program.label} could not be fetched from conda-forge: {error}",
                "Check the network and the free space, then run the command again.",
                commands=["up"],
            ) from None

    return await fill_once(prefix, install, progress) / "bin"


async def path_with_sandbox(cache: Path, progress: Progress) -> str:
    """The PATH for a runner. Only Linux has bubblewrap."""
    found = (
        [str(await fetch_program(BUBBLEWRAP, cache, progress))] if sys.platform == "linux" else []
    )
    return os.pathsep.join([*found, os.environ.get("PATH", os.defpath)])
