"""One supervisor per world, and how other commands find it, or a deployed world."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

from filelock import FileLock, Timeout
from pydantic import Field

from contract.errors import Conflict, Forbidden, Unavailable
from contract.shape import Instant, Shape
from human42.stack.current_release import require_current
from human42.stack.rollback import roll_back
from substrate.releases.deploys import Deploys
from substrate.settings.folders import Folders, write_private
from substrate.settings.hosts import TemporalTls

_SWITCHING: Final = "The world is closed while a deploy switches it to another release."
_TRY_AGAIN: Final = "Try again when that has ended."


class Address(Shape):
    """Where a running world can be reached."""

    # That of `up`. A deployed world has none.
    pid: int | None = None
    configured_at: Instant
    url: str
    local_url: str
    temporal_address: str
    temporal_namespace: str
    temporal_tls: TemporalTls | None = None
    temporal_api_key_file: str | None = None
    temporal_ui_url: str | None = None
    gate_address: str
    has_identity_provider: bool = False
    embedded_port: int | None = None
    # Why the api has no sandbox, if `up` could give it none.
    no_api_sandbox: str | None = None
    # By database role: those that are to be had where this command runs.
    logins: dict[str, str] = Field({}, repr=False)

    def login(self, role: str) -> str:
        if role not in self.logins:
            raise Forbidden(
                f"This needs the {role}'s database login, which is not kept here.",
                f"Run it where the world's folder has {Folders(Path(), Path()).login(role)}.",
            )
        return self.logins[role]

    @property
    def owner_database_url(self) -> str:
        return self.login("owner")

    @property
    def broker_database_url(self) -> str:
        return self.login("broker")


class NotRunning(Unavailable):
    def __init__(self, home: Path) -> None:
        if Deploys(home).is_switching():
            super().__init__(_SWITCHING, _TRY_AGAIN, commands=["releases list"])
            return
        super().__init__(
            f"No world is running in {home}.",
            "Start it, or set HUMAN42_HOME to the folder of one that is.",
            commands=["up"],
        )


class OpenElsewhere(Conflict):
    def __init__(self, home: Path) -> None:
        super().__init__(
            f"The world in {home} is still starting, or another command has it open.",
            "Try again in a moment.",
        )


@contextmanager
def sole_supervisor(folders: Folders) -> Iterator[None]:
    """For whatever starts the world's database."""
    with world_lock(folders):
        require_current(folders)
        yield


@contextmanager
def world_lock(folders: Folders) -> Iterator[None]:
    """The system releases the lock however this process ends."""
    if _deployment(folders).exists():
        raise Conflict(
            f"The world in {folders.home} is prepared for separate processes.",
            f"Start those. To go back to `up`, stop them and delete {_deployment(folders)}.",
        )
    folders.run.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = _lock(folders)
    try:
        # Commands take the lock for an instant, to see whether anyone holds it.
        lock.acquire(timeout=1)
    except Timeout:
        if Deploys(folders.home).is_switching():
            raise Conflict(_SWITCHING, _TRY_AGAIN, commands=["releases list"]) from None
        try:
            running = find_world(folders)
        except NotRunning:
            raise OpenElsewhere(folders.home) from None
        raise Conflict(
            f"The world in {folders.home} is already running at {running.url} "
            f"(process {running.pid}).",
            "Use it, stop it with Ctrl-C, or set HUMAN42_HOME to start another.",
            commands=["status"],
        ) from None
    try:
        _file(folders).unlink(missing_ok=True)
        roll_back(folders)
        yield
    finally:
        _file(folders).unlink(missing_ok=True)
        lock.release()


def publish_address(folders: Folders, address: Address) -> None:
    write_private(_file(folders), address.model_dump_json())


def publish_deployment(folders: Folders, address: Address) -> None:
    write_private(_deployment(folders), address.model_dump_json(exclude={"logins"}, indent=1))


def find_world(folders: Folders) -> Address:
    if deployed := find_deployment(folders):
        return deployed
    with suppress(FileNotFoundError):
        address = Address.model_validate_json(_file(folders).read_bytes())
        if is_supervised(folders):
            return address
    raise NotRunning(folders.home)


def is_deployed(folders: Folders) -> bool:
    return _deployment(folders).is_file()


def find_deployment(folders: Folders) -> Address | None:
    if not is_deployed(folders):
        return None
    logins = {
        path.stem: path.read_text().strip() for path in folders.home.glob("secrets/*/*.login")
    }
    address = Address.model_validate_json(_deployment(folders).read_bytes())
    return address.model_copy(update={"logins": logins})


def is_supervised(folders: Folders) -> bool:
    try:
        with _lock(folders).acquire(blocking=False):
            return False
    except Timeout:
        return True


def _deployment(folders: Folders) -> Path:
    return folders.home / "deployment.json"


def _lock(folders: Folders) -> FileLock:
    return FileLock(folders.run / "world.lock")


def _file(folders: Folders) -> Path:
    return folders.run / "address.json"
