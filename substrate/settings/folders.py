"""Where a world, and the downloads that all worlds share, are kept."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import platformdirs

from substrate.folder_locks import locked

HOME_VARIABLE = "HUMAN42_HOME"
CACHE_VARIABLE = "HUMAN42_CACHE"
OWNER_SECRET = "owner"  # noqa: S105  # pragma: allowlist secret
SNAPSHOT_SECRET = "snapshots"  # noqa: S105  # pragma: allowlist secret
# A folder for each process, so that a container can be given its own secrets and no others.
_KEPT_BY = {
    "engine": "engine",
    "broker": "broker",
    "gate": "gate",
    "api": "api",
    "owner": "api",
    "snapshots": "broker",
}
DEPLOYS = "deploys"
# Marks a folder of the cache whose download is complete.
FILLED = ".filled"


@dataclass(frozen=True)
class Folders:
    home: Path
    cache: Path

    @classmethod
    def from_environment(cls) -> Self:
        # Under root PostgreSQL runs as another user, who cannot enter root's home.
        root = os.geteuid() == 0
        home = "/var/lib/human42" if root else platformdirs.user_data_dir("human42")
        cache = "/var/cache/human42" if root else platformdirs.user_cache_dir("human42")
        return cls(
            Path(os.environ.get(HOME_VARIABLE) or home).expanduser().absolute(),
            Path(os.environ.get(CACHE_VARIABLE) or cache).expanduser().absolute(),
        )

    @property
    def config(self) -> Path:
        return self.home / "config.toml"

    @property
    def roster(self) -> Path:
        return self.home / "roster"

    @property
    def snapshots(self) -> Path:
        return self.home / "snapshots"

    @property
    def archive(self) -> Path:
        return self.home / "archive"

    @property
    def deploys(self) -> Path:
        return self.home / DEPLOYS

    @property
    def logs(self) -> Path:
        return self.home / "logs"

    @property
    def certs(self) -> Path:
        return self.home / "secrets" / "certs"

    @property
    def run(self) -> Path:
        return self.home / "run"

    @property
    def checkpoint(self) -> Path:
        return self.run / "world-state.json"

    @property
    def encoder(self) -> Path:
        return self.cache / "models" / "all-minilm-l6-v2"

    def secret(self, name: str, *, renew: bool = False) -> str:
        """A secret of this world's own, made on first use."""
        path = self.secret_file(name)
        if renew or not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Several processes may start together, and must agree on it.
            with locked(path.parent):
                if renew or not path.exists():
                    write_private(path, secrets.token_hex(32))
        return path.read_text().strip()

    def secret_file(self, name: str) -> Path:
        return self._secrets_of(name) / f"{name}.key"

    def login(self, role: str) -> Path:
        """Where a deployed world keeps the address with which that role reaches the database."""
        return self._secrets_of(role) / f"{role}.login"

    def _secrets_of(self, name: str) -> Path:
        return self.home / "secrets" / _KEPT_BY.get(name, "")


def is_filled(folder: Path) -> bool:
    return (folder / FILLED).exists()


def sync_to_disk(path: Path) -> None:
    """For a folder, this makes the names in it outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_private(path: Path, content: str) -> None:
    """Written whole or not at all, and never readable by another user."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(content.encode())
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
