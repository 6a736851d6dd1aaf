"""`human42 certs`."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from rich.table import Table

from contract.errors import Conflict, InvalidRequest
from contract.figures import counted
from human42.cli.output import Output
from substrate.gate.authority import Authority, Issued
from substrate.gate.identity import GATE, LOCAL_RUNNER, Duty, Identity
from substrate.settings.folders import Folders
from substrate.settings.values import HostName

_STATE = {"due": "renew it soon"}


async def list_certificates(out: Output) -> None:
    issued = list(_authority().issued().values())
    table = Table("Name", "Duty", "Expires", "State", "Serial", box=None, pad_edge=False)
    for each in sorted(issued, key=lambda each: each.name):
        state = _STATE.get(each.state, each.state)
        table.add_row(each.name, each.duty, f"{each.expires_at:%Y-%m-%d}", state, each.serial[:12])
    out.say(table if issued else "No certificate has been issued.")
    out.done({"certificates": [_described(each) for each in issued]})


async def issue(out: Output, name: str, duty: Duty, to: Path | None, days: int) -> None:
    try:
        TypeAdapter(HostName).validate_python(name)
    except ValidationError:
        raise InvalidRequest(
            "That is no name for a host.", "Write up to 40 small letters, digits and dashes."
        ) from None
    if name in (GATE, LOCAL_RUNNER):
        raise Conflict(f"The engine's host issues '{name}' to itself.", "Choose another name.")
    authority = _authority()
    if (known := authority.latest().get(name)) and not known.revoked:
        raise Conflict(
            f"'{name}' has a certificate already.",
            "Renew it, revoke it first, or choose another name.",
            commands=[f"certs renew {name}"],
        )
    _issue(out, authority, name, duty, to, days)


async def renew(out: Output, name: str, to: Path | None, days: int) -> None:
    authority = _authority()
    if (latest := authority.named(name)[-1]).revoked and name != LOCAL_RUNNER:
        raise Conflict(
            f"'{name}' was revoked.",
            "If its host can be trusted again, issue it a new one.",
            commands=[f"certs issue {name} --duty {latest.duty}"],
        )
    _issue(out, authority, name, latest.duty, to, days)


async def revoke(out: Output, name: str, *, older: bool) -> None:
    if name == GATE:
        raise InvalidRequest(
            "Only the gate checks for revocation, so its own certificate cannot be revoked.",
            "If its key is lost, stop the world, delete secrets/certs and issue them all again.",
        )
    revoked = _authority().revoke(name, only_older=older)
    out.say(f"Revoked {counted(revoked, 'certificate')} of '{name}'.")
    out.done({"name": name, "revoked": revoked}, ["certs list"])


def _issue(
    out: Output, authority: Authority, name: str, duty: Duty, to: Path | None, days: int
) -> None:
    folder = to.expanduser().absolute() if to else authority.folder_of(name)
    if to:
        # Before anything is issued, so that a wrong path leaves nothing half done.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    issued = authority.issue(name, duty, timedelta(days=days))
    Identity.read(authority.folder_of(name)).write(folder)
    out.say(f"Issued '{name}' a certificate that lasts until {issued.expires_at:%Y-%m-%d}.")
    if name not in (GATE, LOCAL_RUNNER):
        out.say(f"Copy {folder} to its host, in private, and run there:")
        command = "relay" if duty == "relay" else f"worker {duty}"
        out.say(f"  human42 {command} --gate HOST:PORT --certificate DIR")
    out.done(_described(issued) | {"folder": str(folder)}, ["certs list"])


def _authority() -> Authority:
    return Authority(Folders.from_environment().certs)


def _described(issued: Issued) -> dict[str, Any]:
    return issued.model_dump(mode="json", exclude={"revoked"}) | {"state": issued.state}
