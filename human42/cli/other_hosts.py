"""`human42 worker runner`, `worker inference` and `relay`. None needs a world's folder."""

import os
import shutil
import stat
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Final
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from contract.errors import Conflict, InvalidRequest, NotFound
from human42.cli.output import Output
from human42.stack.exec_service import exec_service
from human42.stack.ports import claim_port
from human42.stack.supervisor import PYTHON_MODULE, Service
from substrate.gate.identity import Duty, Identity
from substrate.runners.choosing import require_usable
from substrate.settings.folders import HOME_VARIABLE, Folders
from substrate.settings.loading import load_settings
from substrate.settings.relays import RelayOptions
from substrate.settings.secret_files import read_key
from substrate.settings.values import HostAndPort, WebAddress, is_loopback

_NO_ORIGIN: Final = InvalidRequest(
    "--public-url is not the address of a whole site.",
    "Write it as https://watch.example. Any path is that of the world's own public_url.",
)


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
    exec_service(replace(service, folder=_runners_folder(), environment=hidden))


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
    exec_service(_service("inference", gate, certificate, server, str(slots), str(key_file or "")))


async def relay(out: Output, gate: str, certificate: Path, **given: object) -> None:
    try:
        options = RelayOptions.model_validate(given)
    except ValidationError as error:
        if error.errors()[0]["loc"][0] == "public_url":
            raise _NO_ORIGIN from None
        remedy = "Write it as 127.0.0.1 or 10.0.0.0/8."
        raise InvalidRequest("--trusted-proxy is no address or network.", remedy) from None
    if urlsplit(options.public_url or "").path:
        raise _NO_ORIGIN
    service = _service("relay", gate, certificate, options.model_dump_json())
    try:
        claim_port(options.host, options.port)
    except (Conflict, InvalidRequest) as error:
        raise type(error)(error.cause, "Give another --host or --port.") from None
    out.aside.print(f"Listening at {options.host}, port {options.port}, and dialling {gate}.")
    exec_service(service)


def _service(duty: Duty, gate: str, certificate: Path, *arguments: str) -> Service:
    try:
        TypeAdapter(HostAndPort).validate_python(gate)
    except ValidationError:
        raise InvalidRequest("--gate is not an address.", "Write it as host:7443.") from None
    Identity.read(certificate := certificate.expanduser().absolute()).require(duty)
    return Service(duty, [*PYTHON_MODULE, f"workers.{duty}", gate, certificate, *arguments], Path())
