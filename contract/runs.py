"""What a runner is asked to do, and what it answers. Bulk travels by digest."""

from typing import Annotated, Literal

from pydantic import Field

from contract.hooks import Digest
from contract.shape import Instant, Shape
from contract.tasks import PATCH_MAX_FILES, Check
from contract.text import Untrusted

Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]
RunState = Literal["pending", "running", "completed", "failed", "cancelled"]
# "error" is an exit status other than 0, and "no_sandbox" says that the job never started. The
# others name the limit at which it was stopped.
RunFault = Literal["error", "time", "memory", "disk", "artifact", "no_sandbox"]
Isolation = Literal["bubblewrap", "microvm", "kubernetes"]


class RunLimits(Shape):
    seconds: float = 60
    memory_bytes: int = 2_000_000_000
    output_bytes: int = 65_536
    # Threads count too.
    processes: int = 512
    # All that it can write, anywhere.
    disk_bytes: int = 16_000_000
    artifact_bytes: int = 0


class RunRequest(Shape):
    base: Commit
    tree: Digest
    edits: Digest
    checks: tuple[Check, ...] = ("paths", "contract", "hooks", "canary")
    limits: RunLimits = RunLimits()


class RunResult(Shape):
    """A run that reached its verdict is `completed`, whether or not the checks passed."""

    state: RunState
    base: Commit
    fault: Literal["no_sandbox", "no_browser", "deadline"] | None = None
    patch: Digest | None = None
    files: tuple[Annotated[str, Field(max_length=100)], ...] = Field((), max_length=PATCH_MAX_FILES)
    results: dict[Check, bool] = Field(default_factory=dict)
    logs: Digest | None = None
    # A RenderReport.
    render: Digest | None = None


class JobRequest(Shape):
    """A workload's job. Its files come as tar archives in parts, and `job.sh` among them is run."""

    workload: str
    name: str
    repository: tuple[Digest, ...]
    files: tuple[Digest, ...]
    limits: RunLimits
    network: bool = False


class JobResult(Shape):
    fault: RunFault | None = None
    status: int | None = Field(None, ge=-255, le=255)
    output: tuple[Digest, ...] = ()
    artifact: tuple[Digest, ...] = ()


class SandboxOrder(Shape):
    act: Literal["list", "cleanup", "canary"]


class SandboxView(Shape):
    name: str = Field(pattern=r"^[\w.-]{1,80}$")
    since: Instant
    in_use: bool


class SandboxReport(Shape):
    """A runner's answer is small, so it counts all of its sandboxes and names only the oldest."""

    isolation: Isolation
    count: int = 0
    sandboxes: tuple[SandboxView, ...] = ()
    trouble: Untrusted | None = None
