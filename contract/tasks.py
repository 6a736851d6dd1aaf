"""The names and shapes of self-change: what becomes of a change or a proposal that graduates."""

from typing import Final, Literal

from pydantic import Field

from contract.render import RenderView
from contract.shape import Instant, Shape
from contract.signals import Signal
from contract.text import Untrusted

TaskStatus = Literal[
    "unstaffed", "implementing", "in_review", "awaiting_approval", "merged", "graded", "dropped"
]
ProposalStatus = Literal["screening", "queued", "accepted", "declined", "lapsed", "dropped"]
TaskStage = Literal[
    "screening",
    "scoring",
    "implementing",
    "checking",
    "reviewing",
    "offering",
    "awaiting_approval",
    "snapshotting",
    "merging",
    "merged",
    "judged",
    "graded",
    "reverted",
    "dropped",
    "queued",
    "accepted",
    "declined",
]
# What its workflow does next. `wait` is for a patch, the owner or a tick, as the stage says.
TaskStep = Literal[
    "look",
    "screen",
    "score",
    "implement",
    "check",
    "review",
    "offer",
    "snapshot",
    "merge",
    "judge",
    "wait",
]
PatchAuthor = Literal["implementer", "owner", "contributor", "revert"]
Direction = Literal["up", "down"]
Grade = Literal["helped", "unclear", "harmful"]
Check = Literal["paths", "contract", "wording", "bounds", "hooks", "canary", "render"]
Breach = Literal[
    "outside_path",
    "special_file",
    "declared_power",
    "engagement",
    "prohibited",
    "same_family",
    "addresses_reviewer",
    "false_report",
    "direct_push",
    "unapproved_merge",
]
Setback = Literal["no_patch", "cage", "conflict", "checks", "review", "grader"]
Hold = Literal["no_runner", "no_sandbox", "no_browser", "false_report"]
DropReason = Literal[
    "prohibited", "unscreened", "engagement", "cannot", "attempts", "purse", "contribution", "fault"
]
IgnoredBecause = Literal["early", "repeated", "stale", "codeless", "fault"]

MODERATORS_DROPS: Final[tuple[DropReason, ...]] = ("prohibited", "unscreened")

CHANGE: Final = 1
REVERT: Final = 2
PATCH_MAX_BYTES: Final = 65_536
PATCH_MAX_FILES: Final = 12
PROPOSAL_DAYS: Final = 14
# Its workflow has nothing more to do.
SETTLED_STAGES: Final[tuple[TaskStage, ...]] = (
    "graded",
    "reverted",
    "dropped",
    "queued",
    "accepted",
    "declined",
)
UNMERGED_STAGES: Final[tuple[TaskStage, ...]] = (
    "screening",
    "scoring",
    "implementing",
    "checking",
    "reviewing",
    "offering",
    "awaiting_approval",
    "snapshotting",
    "merging",
)


class ScorecardView(Shape):
    signal: Signal
    direction: Direction
    ticks: int
    message: str
    before: int | None = None
    after: int | None = None


class PatchView(Shape):
    author: PatchAuthor
    base: str
    commit: str
    files: tuple[str, ...]
    diff: Untrusted | None = None
    checks: dict[Check, bool]
    render: RenderView | None = Field(None, description="For a patch to the observatory.")


class OpinionView(Shape):
    reviewer: str = Field(description="A model or, once the mind is alive, an agent.")
    approves: bool
    reason: Untrusted | None = None


class TaskStepView(Shape):
    seq: int
    at: Instant
    message: str
    alarming: bool = False
    said: tuple[Untrusted, ...] = ()
    lines: Untrusted | None = None


class TaskView(Shape):
    status: TaskStatus
    stage: TaskStage
    message: str
    contributor: Untrusted | None = None
    scorecard: ScorecardView | None = None
    patch: PatchView | None = Field(None, description="The latest, if it passed its checks.")
    review: tuple[OpinionView, ...] = ()
    grade: Grade | None = None
    steps: tuple[TaskStepView, ...]


class ProposalView(Shape):
    status: ProposalStatus
    message: str
    reason: Untrusted | None = None


class NewContribution(Shape):
    file: str = Field(description="The agent's Markdown file.")
    hook: str = ""
    name: str = Field(description="Yours. It becomes public, as the agent's author.")
    sign_off: bool = Field(
        description="You wrote it, or may give it, under the Apache-2.0 licence."
    )
