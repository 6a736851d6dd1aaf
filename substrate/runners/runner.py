"""The one contract for running code that is not ours, whatever isolates it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final, Literal, Protocol

from contract.runs import RunLimits

# Where a runner that has a file system puts a job's files.
TREE: Final = "/tree"
RunFault = Literal["error", "time", "memory", "no_sandbox"]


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


@dataclass(frozen=True, repr=False)
class Outcome:
    """The output is untrusted, and is cut at the job's limit. After a fault, it says why."""

    output: str = ""
    fault: RunFault | None = None


class Runner(Protocol):
    """Runs a job with no network and no credentials, and keeps nothing of it."""

    async def run(self, job: Job) -> Outcome:
        """However the code behaves, this returns. If it is cancelled, the job is stopped too."""
