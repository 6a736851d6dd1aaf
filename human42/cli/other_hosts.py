"""`human42 worker runner` and `human42 worker inference`. Neither needs a world's folder."""

import os
import shutil
import stat
import tempfile
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from contract.errors import Conflict, InvalidRequest, NotFound
from human42.cli.output import Output
from human42.stack.exec_service import become
from human42.stack.supervisor import PYTHON_MODULE, Service
from substrate.gate.identity import Duty, Identity
from substrate.runners.choosing import require_usable
from substrate.settings.folders import HOME_VARIABLE, Folders
from substrate.settings.loading import load_settings
from substrate.settings.secret_files import read_key
from substrate.settings.values import HostAndPort, WebAddress, is_loopback


async def runner(out: Output, gate: str, certificate: Path, config: Path | None) -> None:
    if config and not config.is_file():
        raise NotFound(f"There is no file {config}.", "Name one that has a [runner] section.")
    settings = load_settings(config or Path(os.devnull)).runner
    require_usable(settings)
    service = _service("runner", gate, certificate, settings.model_dump_json())
    if not shutil.which("bwrap"):
        out.aside.print("With no bubblewrap installed, this runner cannot check patches to hooks.")
    # If this host has a world, the runner hides its folder from jobs.
    hidden = {HOME_VARIABLE: str(Folders.from_environment().home)}
    become(replace(service, folder=_runners_folder(), environment=hidden))


def _runners_folder() -> Path:
    """The same at each start, so that a runner finds what the last one left when it crashed."""
    (folder := Path(tempfile.gettempdir(), f"human42-runner-{os.geteuid()}")).mkdir(
        0o700, exist_ok=True
    )
    if ((found := folder.lstat()).st_uid, found.st_mode) != (os.geteuid(), stat.S_IFDIR | 0o700):
        raise Conflict(f"{folder} is not this user's alone.", "Remove it, or set TMPDIR.")
    return folder


async def inference(
    gate: str, certificate: Path, server: str, slots: int, key_file: Path | None
) -> None:
    not_local = InvalidRequest(
        "--server is not an address on this host's loopback.",
        "Write it as http://127.0.0.1:11434/v1. A provider elsewhere is the broker's to call.",
    )
    try:
        server = TypeAdapter(WebAddress).validate_python(server)
    except ValidationError:
        raise not_local from None
    if not is_loopback(server):
        raise not_local
    if key_file:
        read_key(Path.cwd(), str(key_file), "--key-file")
    become(_service("inference", gate, certificate, server, str(slots), str(key_file or "")))


def _service(duty: Duty, gate: str, certificate: Path, *arguments: str) -> Service:
    try:
        TypeAdapter(HostAndPort).validate_python(gate)
    except ValidationError:
        raise InvalidRequest("--gate is not an address.", "Write it as host:7443.") from None
    Identity.read(certificate := certificate.expanduser().absolute()).require(duty)
    return Service(duty, [*PYTHON_MODULE, f"workers.{duty}", gate, certificate, *arguments], Path())
