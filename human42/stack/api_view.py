"""The files that the api is shown: programs, its own secrets, and a few parts of the world."""

import os
import site
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Final
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import BaseModel

from substrate.kill_switch import kill_switch_file
from substrate.runners.host_view import HostView, own_python, system_folders
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from substrate.settings.setup import notices_folder

# Beside the packages that a runner's job is shown.
_OWN_CODE: Final = (
    *("activities", "api", "migrations", "prompts", "workers", "workflows"),
    "fixtures/recording.zip",
)
# The encoder's runtime reads the last of these.
_OF_THE_HOST: Final = ("/etc/localtime", "/etc/nsswitch.conf", "/sys/devices/system/cpu")
_NAME_LOOKUP: Final = ("/etc/resolv.conf", "/etc/hosts")
_CERTIFICATE_VARIABLES: Final = ("SSL_CERT_FILE", "SSL_CERT_DIR")
# By its option in a database's address, where the driver otherwise looks for each.
_DATABASE_FILES: Final = {
    "sslrootcert": "~/.postgresql/root.crt",
    "sslcrl": "~/.postgresql/root.crl",
    "sslcert": "~/.postgresql/postgresql.crt",
    "sslkey": "~/.postgresql/postgresql.key",
}
_SOCKET_FOLDERS: Final = ("/run/postgresql", "/tmp")  # noqa: S108
_NO_SECRETS: Final = ("ca_file", "cert_file")


def stand_in_home(folders: Folders) -> Path:
    """It is shown in the place of the world's folder, and so has the same free space."""
    return folders.run / "api-home"


class ApiView:
    """The view as the files stand at the moment when it is made."""

    def __init__(self, settings: Settings, folders: Folders) -> None:
        self._folders = folders
        self._written = [kill_switch_file(folders).parent, folders.cache / "tombstones"]
        private = [folders.secret_file("api").parent, notices_folder(folders)]
        for folder in (stand_in_home(folders), *private):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (*self._written, folders.encoder.parent):
            folder.mkdir(mode=0o755, parents=True, exist_ok=True)
        # Whoever could write to the roster could have git run a program outside the sandbox.
        read = [*private, folders.roster, folders.encoder.parent]
        own = _own_files(settings, folders.home)
        # A link in a folder that is shown may lead out of it.
        linked = [each.resolve() for each in own if any(map(each.is_relative_to, read))]
        self._view = HostView.of([*_programs(), *read, *own, *linked], folders.home)
        others = {_located(folders.home, each).resolve() for each in _named_files(settings)}
        self._hidden = self._places_of(others - {each.resolve() for each in own})
        self._inodes = {each: _inode(each) for each in (*read, *self._written, *own, *self._hidden)}
        self._contents = {each: _content(each) for each in own}

    def mounts(self) -> list[str]:
        """As arguments of bubblewrap."""
        home, view, python = self._folders.home, self._view, Path(sys.executable)
        inside = [each for each in view.shown if each.is_relative_to(home)]
        words = ["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]  # noqa: S108
        words += HostView(
            [each for each in view.shown if each not in inside], view.covered
        ).mounts()
        words += ["--bind", str(stand_in_home(self._folders)), str(home)]
        if python.is_relative_to(home):
            # A deployed release's. The link below must not be left behind in the stand-in.
            words += ["--tmpfs", str(python.parent)]
        words += HostView(inside, ()).mounts()
        if not view.shows(python):
            words += ["--symlink", str(python.resolve()), str(python)]
        for folder in self._written:
            words += ["--bind", str(folder), str(folder)]
        for file in filter(os.path.isfile, self._hidden):
            words += ["--ro-bind", os.devnull, str(file)]
        return [*words, "--remount-ro", str(home), "--remount-ro", "/", "--chdir", "/"]

    def is_outdated(self) -> bool:
        """A mount keeps to its file, and so misses another that has taken that file's name."""
        replaced = (path for path, inode in self._inodes.items() if _inode(path) != inode)
        return any(
            self._contents.get(path) is None or _content(path) != self._contents[path]
            for path in replaced
        )

    def _places_of(self, files: set[Path]) -> list[Path]:
        """Where those would be seen that lie in a folder which is shown."""
        places = {
            shown / file.relative_to(shown.resolve())
            for shown in self._view.shown
            for file in files
            if file.is_relative_to(shown.resolve())
        }
        return sorted(filter(self._view.shows, places))


def _programs() -> list[Path]:
    code = [Path(__file__).parents[2] / name for name in _OWN_CODE]
    of_the_user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [*system_folders(), *own_python(), *code, *map(Path, (*_OF_THE_HOST, *of_the_user))]


def _own_files(settings: Settings, home: Path) -> list[Path]:
    """Those that may be anywhere, and may be replaced while the world runs."""
    named = [each.secret_file for each in settings.sources if each.kind == "webhook"]
    named += [settings.identity.client_secret_file] if settings.identity else []
    named += [*_NAME_LOOKUP, *map(os.environ.get, _CERTIFICATE_VARIABLES)]
    if settings.database_url:
        named += _database_files(settings.database_url)
    return [_located(home, each) for each in named if each]


def _database_files(url: str) -> Iterator[str]:
    address = urlsplit(url)
    options = parse_qs(address.query)
    yield from (options.get(name, [usual])[-1] for name, usual in _DATABASE_FILES.items())
    typed = [unquote(address.netloc.rpartition("@")[2].partition(":")[0]), *options.get("host", ())]
    for folder in filter(os.path.isabs, [*filter(None, typed)] or _SOCKET_FOLDERS):
        yield from map(str, Path(folder).glob(".s.PGSQL.*[0-9]"))


def _named_files(setting: object, name: str = "") -> Iterator[str]:
    """The secrets' files that the settings name, whichever process reads them."""
    if isinstance(setting, BaseModel):
        for field, value in setting:
            yield from _named_files(value, field)
    elif isinstance(setting, tuple):
        for each in setting:
            yield from _named_files(each)
    elif isinstance(setting, str) and name.endswith("_file") and not name.endswith(_NO_SECRETS):
        yield setting


def _located(home: Path, named: str) -> Path:
    return Path(os.path.abspath(home / os.path.expanduser(named.replace("\0", ""))))


def _inode(path: Path) -> tuple[int, int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_dev, found.st_ino


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except OSError:
        return None
