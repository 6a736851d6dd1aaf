"""Reads a one-line secret from the file that a setting names."""

import re
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Final

from contract.errors import InvalidRequest
from contract.wording.recovery_wording import NO_KEY_SAVED, SAVE_THE_KEY
from substrate.settings.folders import SNAPSHOT_SECRET, Folders
from substrate.settings.models import Provider
from substrate.settings.owning import Channel
from substrate.settings.schema import Settings

CLIENT_SECRET: Final = "identity.client_secret_file"  # noqa: S105
HEARTBEAT_URL: Final = "heartbeat.url_file"
STRIPE_KEY: Final = "stripe.api_key_file"
S3_KEY: Final = "snapshots.s3.secret_key_file"
READERS: Final = ("broker", "api")
# `NAME=key` or `Bearer key`. A key of its own may end in `=`, and has none before that.
_AS_IN_A_SCRIPT: Final = re.compile(r"^(Bearer |(export )?[A-Za-z_]\w* *= *(?=[^=\s]))")


def channel_url(channel: Channel) -> str:
    return f"the url_file of the channel '{channel.name}'"


def provider_key(provider: Provider) -> str:
    return f"the api_key_file of the provider '{provider.name}'"


def require_provider_keys(settings: Settings, home: Path) -> None:
    for provider in settings.providers:
        if provider.api_key_file is not None:
            secret_file(home, provider.api_key_file, provider_key(provider))


def unusable_secrets(
    settings: Settings, home: Path, of: Collection[str] = READERS
) -> Iterator[str]:
    """None of these keeps the mind from thinking, so each is a warning."""
    named = {}
    if "broker" in of:
        named = {channel_url(channel): channel.url_file for channel in settings.channels}
        if settings.heartbeat.url_file:
            named[HEARTBEAT_URL] = settings.heartbeat.url_file
        if settings.stripe:
            named[STRIPE_KEY] = settings.stripe.api_key_file
    if "api" in of and settings.identity:
        named[CLIENT_SECRET] = settings.identity.client_secret_file
    encrypts = "broker" in of and settings.snapshots.s3 and settings.snapshots.s3.encrypt
    if encrypts and not Folders(home, home).secret_file(SNAPSHOT_SECRET).exists():
        yield f"{NO_KEY_SAVED} {SAVE_THE_KEY}"
    for setting, file in named.items():
        try:
            secret_file(home, file, setting)
        except InvalidRequest as error:
            yield str(error)


def secret_file(home: Path, named: str, setting: str) -> Path:
    """Checks the file without opening it. No error repeats `named`: people paste secrets there."""
    try:
        path = home / Path(named).expanduser()
        found = path.is_file() and path.stat().st_size
    except (OSError, RuntimeError, ValueError):
        found = False
    if not found:
        raise InvalidRequest(
            f"The file named by {setting} is missing or empty.",
            f"Save the secret in a file of mode 600, and give its path, relative to {home}.",
        )
    return private_file(path)


def private_file(path: Path) -> Path:
    if path.stat().st_mode & 0o077:
        raise InvalidRequest(
            f"Other users can read the key file {path}.", f"Run: chmod 600 {shlex.quote(str(path))}"
        )
    return path


def read_secret(home: Path, named: str, setting: str) -> str:
    path = secret_file(home, named, setting)
    try:
        secret = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError:
        raise InvalidRequest(
            f"The file named by {setting} cannot be read.", "Give it to the world's own user."
        ) from None
    if not secret or not secret.isprintable():
        raise InvalidRequest(
            f"The file named by {setting} holds more or less than one line.",
            "Keep only the secret.",
        )
    return secret


def read_key(home: Path, named: str, setting: str) -> str:
    return checked_key(read_secret(home, named, setting), f"The file named by {setting}")


def checked_key(written: str, where: str) -> str:
    key = _AS_IN_A_SCRIPT.sub("", written.strip()).strip("'\"")
    if not (key.isascii() and key.isprintable()) or " " in key or not key:
        raise InvalidRequest(
            f"{where} holds more or less than a key.", "Give only the key, on one line."
        )
    return key
