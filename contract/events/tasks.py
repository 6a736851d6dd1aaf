"""What becomes of a graduated change or proposal, and what the cage refuses."""

from typing import Literal

from contract import tasks
from contract.events.base import Payload, TextRef
from contract.render import GradedAnswer, PicturePair, RenderMeasures, Side
from contract.shape import Shape
from contract.signals import Signal
from contract.vocabulary import ProhibitedClass


class TaskEvent(Payload):
    thought: str
    # A thought's second task is the revert of its first.
    number: int = tasks.CHANGE


class TaskScreened(TaskEvent):
    event_type = "task.screened"
    moderator: str


class TaskScored(TaskEvent):
    event_type = "task.scored"
    signal: Signal
    direction: tasks.Direction
    ticks: int
    # Left out when no model could write it, and the substrate's standard one is used.
    model: str | None = None


class PatchGiven(TaskEvent):
    """Edits that no implementer has to write."""

    event_type = "patch.given"
    author: tasks.PatchAuthor
    base: str
    edits: TextRef
    signed_off_by: TextRef | None = None


class RevertOpened(TaskEvent):
    event_type = "revert.opened"


class TaskPlanned(TaskEvent):
    event_type = "task.planned"
    model: str
    waves: tuple[tuple[TextRef, ...], ...]


class TaskPatched(TaskEvent):
    event_type = "task.patched"
    author: tasks.PatchAuthor
    families: tuple[str, ...] = ()
    base: str
    edits: TextRef


class TaskHeld(TaskEvent):
    event_type = "task.held"
    reason: tasks.Hold


class TaskChecked(TaskEvent):
    """`commit` is the patch on its base. It is what is approved, and nothing else is merged."""

    event_type = "task.checked"
    base: str
    commit: str
    digest: str
    files: tuple[str, ...]
    diff: TextRef
    results: dict[tasks.Check, bool]


class TaskRendered(TaskEvent):
    """Follows `task.checked` for a patch to the observatory, which has passed the render gate."""

    event_type = "task.rendered"
    commit: str
    # The ids of the renderer without the patch and with it.
    replaces: str
    makes: str
    # Left out if the renderer that the patch replaces could not be measured.
    before: RenderMeasures | None = None
    after: RenderMeasures
    pictures: tuple[PicturePair, ...]

    def renderer(self, side: Side) -> str:
        return self.replaces if side == "before" else self.makes


class RenderGraded(TaskEvent):
    """`digest` is that of the patch's diff."""

    event_type = "render.graded"
    digest: str
    model: str
    family: str
    answers: tuple[GradedAnswer, ...]

    def right_milli(self, side: Side) -> int:
        return 1000 * sum(getattr(each, side) for each in self.answers) // len(self.answers)


class TaskSetBack(TaskEvent):
    event_type = "task.failed"
    reason: tasks.Setback
    complaints: TextRef
    diff: TextRef | None = None


class Opinion(Shape):
    agent: str | None = None
    model: str
    family: str
    approves: bool
    reason: TextRef


class TaskReviewed(TaskEvent):
    """With no opinions, nobody could review it, and the owner does so by approving."""

    event_type = "task.reviewed"
    digest: str
    approved: bool
    opinions: tuple[Opinion, ...]


class TaskOffered(TaskEvent):
    event_type = "task.offered"
    commit: str


class TaskOutdated(TaskEvent):
    event_type = "task.outdated"


class TaskApproved(TaskEvent):
    event_type = "task.approved"
    commit: str
    via: Literal["owner", "signal", "waiver"]


class TaskRejected(TaskEvent):
    event_type = "task.rejected"
    reason: TextRef | None = None


class SignalIgnored(TaskEvent):
    event_type = "signal.ignored"
    reason: tasks.IgnoredBecause


class TaskSnapshotted(TaskEvent):
    event_type = "task.snapshotted"
    events: int


class TaskMerged(TaskEvent):
    event_type = "task.merged"
    commit: str
    tick: int
    # Left out for a revert, which is not graded.
    grade_after_tick: int | None = None
    before: int | None = None


class TaskJudged(TaskEvent):
    event_type = "task.judged"
    grade: tasks.Grade
    after: int | None = None
    # Left out when the measured signal alone decided.
    judge: str | None = None
    reason: TextRef | None = None


class TaskGraded(TaskEvent):
    """A judgement takes effect between ticks, since it moves standing."""

    event_type = "task.graded"
    grade: tasks.Grade


class TaskDropped(TaskEvent):
    event_type = "task.dropped"
    reason: tasks.DropReason
    said: TextRef | None = None


class TaskOverturned(TaskEvent):
    """The owner has overruled the moderator, who had dropped it."""

    event_type = "task.overturned"
    resumes: Literal["screening", "implementing"]


class ProposalQueued(TaskEvent):
    event_type = "proposal.queued"
    moderator: str


class ProposalAccepted(TaskEvent):
    event_type = "proposal.accepted"


class ProposalDeclined(TaskEvent):
    event_type = "proposal.declined"
    reason: TextRef | None = None


class CageRefused(Payload):
    event_type = "cage.refused"
    act: tasks.Breach
    thought: str | None = None
    number: int | None = None
    commit: str | None = None
    prohibited: ProhibitedClass | None = None


class MindAwakened(Payload):
    """The owner has declared the mind alive."""

    event_type = "mind.awakened"
    approval_waived: bool
