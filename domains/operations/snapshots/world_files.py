"""What a world needs beside its database: the roster repository, and its settings."""

from contextlib import suppress
from pathlib import Path
from typing import Final
from zipfile import ZipFile

import tomlkit
from tomlkit.exceptions import TOMLKitError

from contract.chain import sha256_hex
from substrate.git.commands import git
from substrate.settings.folders import Folders, write_private

_ROSTER: Final = "roster.bundle"
_CONFIG: Final = "config.toml"
# These may hold a password, and would point a restored world at what the original still uses.
_SERVERS: Final = (
    *("database_url", "owner_database_url"),
    *("temporal_address", "temporal_namespace", "temporal_tls", "temporal_api_key_file"),
    *("temporal_ui_url", "temporal_ui_upstream"),
    *("github", "gitea", "repositories", "chat"),
)
_COPIES: Final = ("folder", "s3")


def fingerprint(folders: Folders) -> str:
    return sha256_hex(git(folders.roster, "for-each-ref") + _portable_config(folders).encode())


def pack(piece: ZipFile, folders: Folders) -> None:
    piece.writestr(_ROSTER, git(folders.roster, "bundle", "create", "--quiet", "-", "--all"))
    if config := _portable_config(folders):
        piece.writestr(_CONFIG, config)


def holds_them(piece: ZipFile) -> bool:
    return _ROSTER in piece.namelist()


def unpack(piece: ZipFile, folders: Folders) -> None:
    bundle, roster = Path(piece.extract(_ROSTER, folders.home)), folders.roster
    roster.mkdir()
    git(roster, "init", "--quiet", "--initial-branch=main")
    git(roster, "fetch", "--quiet", "--update-head-ok", str(bundle), "+refs/*:refs/*")
    git(roster, "reset", "--quiet", "--hard")
    bundle.unlink()
    if _CONFIG in piece.namelist():
        write_private(folders.config, piece.read(_CONFIG).decode())


def _portable_config(folders: Folders) -> str:
    """Written afresh, since a comment may hold an old key. Empty while the file is unreadable."""
    with suppress(FileNotFoundError, UnicodeError, TOMLKitError):
        config = tomlkit.parse(folders.config.read_text(encoding="utf-8-sig")).unwrap()
        if isinstance(snapshots := config.get("snapshots"), dict):
            config["snapshots"] = {n: v for n, v in snapshots.items() if n not in _COPIES}
        return tomlkit.dumps({n: value for n, value in config.items() if n not in _SERVERS})
    return ""
