"""The one contract for running code that is not ours, whatever isolates it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Final, Protocol

from contract.runs import RunFault, RunLimits

# Where a runner that has a file system puts a job's files, which the job can only read.
TREE: Final = "/tree"
# The job starts in this folder, which is empty and its own.
SCRATCH: Final = "/scratch"
# A file that the job leaves here is handed back.
ARTIFACT: Final = f"{SCRATCH}/artifact"


@dataclass(frozen=True, repr=False)
class Job:
    """A command, the only files that it can see, and its input.

    The command is a program and its arguments, and the input its standard input. Only the
    interpreter, which can run no program, takes a file's name and the code that calls into it.
    """

    command: Sequence[str]
    files: Mapping[str, bytes] = field(default_factory=dict)
    given: str = ""
    limits: RunLimits = field(default_factory=RunLimits)
    # Names the sandbox: up to 40 small letters, digits and dashes. Empty, the runner picks one.
    name: str = ""
    network: bool = False


@dataclass(frozen=True, repr=False)
class Outcome:
    """All of it is untrusted. Of too long an output, the beginning and the end are kept."""

    output: str = ""
    fault: RunFault | None = None
    # The command's exit status, if it came to its own end.
    status: int | None = field(default=None, compare=False)
    artifact: bytes = b""


@dataclass(frozen=True)
class Sandbox:
    """Something that a runner made for a job, and that is still there."""

    name: str
    since: datetime
    # If not, a crash left it behind.
    in_use: bool


class Runner(Protocol):
    """Runs a job with no credentials, and keeps nothing of it."""

    async def run(self, job: Job) -> Outcome:
        """However the code behaves, this returns. If it is cancelled, the job is stopped too."""


class ProgramRunner(Runner, Protocol):
    """A runner whose jobs are programs, each in a sandbox that has `sh`, `git` and `tar`."""

    async def sandboxes(self) -> list[Sandbox]: ...

    async def remove_abandoned(self) -> list[Sandbox]:
        """Removes every sandbox that is not in use, with its processes, and returns those."""
