"""A workload: a plan that is carried out on a copy of a repository. Only the owner sees one."""

from decimal import Decimal
from typing import Final, Literal

from pydantic import Field

from contract.plans import Plan, StageKind
from contract.runs import RunState
from contract.shape import Instant, Shape
from contract.text import Untrusted

REPOSITORY_MAX_BYTES: Final = 200_000_000
CHANGES_MAX_BYTES: Final = 16_000_000
LOG_MAX_BYTES: Final = 65_536
OPEN_STATES: Final[tuple[RunState, ...]] = ("pending", "running")

Action = Literal["read", "search", "edit", "write", "run", "finish"]


class NewWorkload(Shape):
    plan: Plan
    # How it is shown. It holds no credentials.
    repository: str
    network: bool = False
    # Left out, these are as the settings say.
    seconds: int | None = None
    max_cost_usd: Decimal | None = None
    # The thought whose words the plan holds. Redacting it removes the workload.
    thought: str | None = None


class ImplementerTurn(Shape):
    """One action of the implementer, and what came of it."""

    reason: Untrusted
    # None for a reply that could not be used.
    action: Action | None
    path: Untrusted
    text: Untrusted
    new_text: Untrusted
    result: Untrusted | None = None


class Verification(Shape):
    command: Untrusted
    passed: bool
    status: int = Field(description="Its exit status, which is 124 if it ran out of time.")
    log: Untrusted


class StageView(Shape):
    id: str
    kind: StageKind
    needs: tuple[str, ...]
    state: RunState
    started_at: Instant | None = None
    ended_at: Instant | None = None
    status: int | None = Field(None, description="Its command's exit status.")
    failure: Untrusted | None = None
    files: tuple[Untrusted, ...] = ()
    decision: str | None = None


class WorkloadSummary(Shape):
    id: str
    state: RunState
    repository: str
    base: str
    thought: str | None = None
    asked_at: Instant
    ended_at: Instant | None = None
    waiting: str | None = Field(None, description="Why it is not moving.")


class WorkloadView(WorkloadSummary):
    network: bool
    cost_micros: int
    stages: tuple[StageView, ...]
    files: tuple[Untrusted, ...] = Field((), description="Those that its patch touches.")
    has_patch: bool = Field(description="Whether every stage completed, verified or not.")
    verifications: tuple[Verification, ...] = ()
    failure: Untrusted | None = None


class StageLog(Shape):
    """A command's output, a model's answer, or the implementer's actions."""

    stage: str
    log: Untrusted
