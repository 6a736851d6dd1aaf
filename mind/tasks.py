"""What a task does next, and how its outcome is graded."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Final, TypeVar

from contract import events as e
from contract.tasks import CHANGE, SETTLED_STAGES, Direction, Grade, TaskStage, TaskStep
from contract.vocabulary import ModelRole, ThoughtKind

Event = TypeVar("Event", bound=e.Payload)

# In thousandths. A smaller move of a signal is taken for noise.
GRADE_MARGIN: Final = 50
GRADE_COMMITTEES: Final = 3
_STEP_AT: Final[dict[TaskStage, TaskStep]] = {
    "screening": "screen",
    "scoring": "score",
    "checking": "check",
    "reviewing": "review",
    "offering": "offer",
    "snapshotting": "snapshot",
    "merging": "merge",
}


@dataclass(frozen=True)
class Logged:
    """An event, with its place and time in the log."""

    seq: int
    at: datetime
    event: e.Payload


@dataclass(frozen=True)
class Task:
    """The work that follows from a graduated thought, as its events tell it."""

    thought: str
    number: int
    kind: ThoughtKind
    stage: TaskStage
    # Its place in the log when it last moved. Work begun at an earlier one is void.
    version: int
    changed_at: datetime
    history: Sequence[Logged]

    def all(self, kind: type[Event]) -> list[Event]:
        return [each.event for each in self.history if isinstance(each.event, kind)]

    def last(self, kind: type[Event]) -> Event | None:
        return next(reversed(self.all(kind)), None)

    def latest(self, kind: type[Event]) -> Event:
        """For an event that its stage says must have happened."""
        return self.all(kind)[-1]

    def seq_of(self, kind: type[e.Payload]) -> int:
        return max((each.seq for each in self.history if isinstance(each.event, kind)), default=0)

    def event(self, kind: type[Event], **facts: object) -> Event:
        return kind.model_validate({"thought": self.thought, "number": self.number, **facts})

    @property
    def given(self) -> e.PatchGiven | None:
        """A patch that was handed in, and has not been taken up."""
        taken = max(self.seq_of(e.TaskPatched), self.seq_of(e.TaskSetBack))
        return self.last(e.PatchGiven) if self.seq_of(e.PatchGiven) > taken else None

    @property
    def checked(self) -> e.TaskChecked | None:
        """The patch as it stands, if it has passed its checks."""
        undoing: list[type[e.Payload]] = [
            e.TaskPatched,
            e.PatchGiven,
            e.TaskSetBack,
            e.TaskOutdated,
        ]
        fresh = self.seq_of(e.TaskChecked) > max(map(self.seq_of, undoing))
        return self.last(e.TaskChecked) if fresh else None

    @property
    def review(self) -> e.TaskReviewed | None:
        """A review holds for as long as the diff stays the same, whatever its base."""
        checked, review = self.checked, self.last(e.TaskReviewed)
        return review if checked and review and review.digest == checked.digest else None

    @property
    def rendered(self) -> e.TaskRendered | None:
        """What the render gate found of the patch as it stands."""
        checked, rendered = self.checked, self.last(e.TaskRendered)
        return rendered if checked and rendered and rendered.commit == checked.commit else None

    @property
    def render_grade(self) -> e.RenderGraded | None:
        """Like a review, it holds for as long as the diff stays the same."""
        checked, graded = self.checked, self.last(e.RenderGraded)
        return graded if checked and graded and graded.digest == checked.digest else None

    @property
    def attempts(self) -> int:
        """The implementer's own that failed. A conflict is not its fault."""
        count, its_own = 0, True
        for each in self.history:
            if isinstance(each.event, e.PatchGiven):
                its_own = False
            elif isinstance(each.event, e.TaskSetBack):
                count += its_own and each.event.reason != "conflict"
                its_own = True
        return count

    @property
    def drop(self) -> e.TaskDropped | None:
        """Unless the owner has overturned it."""
        stands = self.seq_of(e.TaskDropped) > self.seq_of(e.TaskOverturned)
        return self.last(e.TaskDropped) if stands else None

    def is_overturned_at(self, stage: TaskStage) -> bool:
        return any(each.resumes == stage for each in self.all(e.TaskOverturned))

    @property
    def contributed(self) -> bool:
        given = self.last(e.PatchGiven)
        return given is not None and given.author == "contributor"


@dataclass(frozen=True)
class Circumstances:
    """What, besides its own events, decides a task's next step."""

    staffed: Collection[ModelRole]
    attested_commit: str
    completed_tick: int
    alive: bool
    approval_waived: bool


def next_step(task: Task, world: Circumstances) -> TaskStep | None:
    if task.stage in SETTLED_STAGES:
        return None
    if task.stage == "implementing":
        return "wait" if lacks_a_patch(task, world) else "implement"
    if task.stage == "awaiting_approval":
        if is_outdated(task, world):
            return "check"
        return "offer" if is_waived(task, world) else "wait"
    if task.stage == "merged":
        due = task.latest(e.TaskMerged).grade_after_tick or 0
        return "judge" if world.completed_tick >= due else "wait"
    return _STEP_AT.get(task.stage, "wait")


def lacks_a_patch(task: Task, world: Circumstances) -> bool:
    """No implementer writes a revert: it would only write the change again."""
    implementable = task.number == CHANGE and "implementer" in world.staffed
    waiting = task.stage in ("screening", "scoring", "implementing")
    return waiting and not (task.given or task.contributed or implementable)


def is_outdated(task: Task, world: Circumstances) -> bool:
    return task.latest(e.TaskChecked).base != world.attested_commit


def is_waived(task: Task, world: Circumstances) -> bool:
    """Never for a patch that nobody has reviewed."""
    return world.approval_waived and task.review is not None and task.review.approved


def grade_by_signal(direction: Direction, before: int | None, after: int | None) -> Grade:
    if before is None or after is None or abs(after - before) < GRADE_MARGIN:
        return "unclear"
    return "helped" if (after > before) == (direction == "up") else "harmful"


def waves(after: Mapping[int, Collection[int]]) -> list[list[int]] | None:
    """Stages that can run together, in order. None if one waits for itself or for none there is."""
    ordered: list[list[int]] = []
    done: set[int] = set()
    while ready := [n for n in sorted(after) if n not in done and done.issuperset(after[n])]:
        ordered.append(ready)
        done.update(ready)
    return ordered if len(done) == len(after) else None
