"""What a stage has a runner do, and how the runner's answer is read. All of that is untrusted."""

import re
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Final

from pydantic import ValidationError
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.runs import JobRequest, JobResult, RunFault, RunLimits
from contract.text import Untrusted, printable
from contract.wording import workload_wording as wording
from contract.workloads import CHANGES_MAX_BYTES, LOG_MAX_BYTES, ImplementerTurn, Verification
from substrate.archives import files_in
from substrate.db.job_blobs import read_whole
from substrate.settings.workloads import Workloads

_PATCH_START: Final = b"patch\n"
_COLOURS: Final = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_VERIFICATION: Final = re.compile(rb"(\d{1,3})\n(.*)", re.DOTALL)
# For the checkout before the first verification, and the stopping of one that overruns.
_VERIFY_SLACK_SECONDS: Final = 120
_MB: Final = 1_000_000


@dataclass(frozen=True, repr=False)
class Script:
    """A job's own files, to which the repository and the patches are added."""

    files: dict[str, bytes]
    limits: RunLimits


@dataclass(frozen=True, repr=False)
class Ran:
    """How a job ended."""

    fault: RunFault | None
    status: int | None
    log: str
    artifact: bytes
    limits: RunLimits

    @property
    def failure(self) -> str | None:
        return self.fault and wording.stopped(self.fault, self.status, self.limits, self.log)

    @property
    def patch(self) -> bytes | None:
        """None if the changes could not be collected."""
        whole = self.artifact.startswith(_PATCH_START)
        return self.artifact.removeprefix(_PATCH_START) if whole else None

    def verifications(self, commands: Sequence[Untrusted]) -> list[Verification] | None:
        """None unless each command has its result."""
        try:
            results = files_in(self.artifact)
        except (tarfile.TarError, ValueError):
            return None
        found = [_VERIFICATION.fullmatch(results.get(_name(n), b"")) for n in range(len(commands))]
        verified = [
            Verification(
                command=command, passed=not int(each[1]), status=int(each[1]), log=_log(each[2])
            )
            for command, each in zip(commands, found, strict=True)
            if each
        ]
        # A command can rewrite the results, but not the exit status, which counts the failures.
        failed = sum(not each.passed for each in verified)
        return verified if all(found) and failed == self.status else None


def limits_of(rules: Workloads, seconds: int | None) -> RunLimits:
    return RunLimits(
        seconds=seconds or rules.seconds,
        memory_bytes=rules.memory_mb * _MB,
        disk_bytes=rules.disk_mb * _MB,
        processes=rules.processes,
        output_bytes=LOG_MAX_BYTES,
        artifact_bytes=CHANGES_MAX_BYTES,
    )


def changing(command: Untrusted, limits: RunLimits) -> Script:
    return Script(_scripts("change") | {"command": command.unquoted.encode()}, limits)


def verifying(commands: Sequence[Untrusted], limits: RunLimits) -> Script:
    given = {f"verify/{_name(n)}": each.unquoted.encode() for n, each in enumerate(commands)}
    given["limits"] = f"{limits.seconds:.0f} {LOG_MAX_BYTES}\n".encode()
    seconds = limits.seconds * len(commands) + _VERIFY_SLACK_SECONDS
    return Script(_scripts("verify") | given, limits.model_copy(update={"seconds": seconds}))


def acting(turn: ImplementerTurn, limits: RunLimits, room_chars: int) -> Script:
    """One of the implementer's actions, other than finishing."""
    limits = limits.model_copy(update={"output_bytes": room_chars})
    if turn.action == "run":
        return changing(turn.text, limits)
    first = re.search(r"[1-9]\d{0,8}", turn.text.unquoted)
    words = {name: getattr(turn, name).unquoted for name in ("path", "text", "new_text")}
    words |= {f"{name}.crlf": re.sub(r"\r?\n", "\r\n", word) for name, word in words.items()}
    # What it reads must fit whole, with its heading.
    words["numbers"] = f"{turn.action} {first[0] if first else 1} {room_chars - 100}\n"
    given = {f"action/{name}": word.encode() for name, word in words.items()}
    return Script(_scripts("change") | given | {"command": _script("actions")}, limits)


async def read_answer(
    connection: AsyncConnection, request: JobRequest, said: str | None
) -> Ran | None:
    """None if the runner was lost, or said something that makes no sense."""
    try:
        result = JobResult.model_validate_json(said or "")
        output = await read_whole(connection, request.workload, result.output)
        artifact = await read_whole(connection, request.workload, result.artifact)
    except (ValidationError, KeyError):
        return None
    # Its sandbox was taken away under it, as when a pod is evicted.
    if result.fault == "error" and result.status is None:
        return None
    return Ran(result.fault, result.status, _log(output), artifact, request.limits)


def _log(output: bytes) -> str:
    text = output[-LOG_MAX_BYTES:].decode(errors="replace")
    return printable(_COLOURS.sub("", re.sub(r"\r\n?", "\n", text)))


def _name(number: int) -> str:
    """The shell takes them in the order of their names."""
    return f"{number:02}"


def _scripts(main: str) -> dict[str, bytes]:
    return {"job.sh": _script(main), "checkout.sh": _script("checkout")}


@cache
def _script(name: str) -> bytes:
    return files("domains.workloads").joinpath("scripts", f"{name}.sh").read_bytes()
