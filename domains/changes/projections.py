"""The stage of each task."""

from typing import Any, Final

from sqlalchemy import Executable, Update, case, literal, select

from contract import events as e
from contract.tasks import CHANGE, UNMERGED_STAGES, TaskStage
from domains.changes.tables import tasks
from domains.thoughts.tables import thoughts, update_thought
from substrate.db.projections import Changes, LogPosition, changes

_STAGE_AFTER: Final[dict[type, TaskStage]] = {
    e.TaskScreened: "scoring",
    e.TaskScored: "implementing",
    e.TaskPatched: "checking",
    e.TaskSetBack: "implementing",
    e.TaskReviewed: "offering",
    e.TaskOffered: "awaiting_approval",
    e.TaskOutdated: "checking",
    e.TaskApproved: "snapshotting",
    e.TaskRejected: "dropped",
    e.TaskSnapshotted: "merging",
    e.TaskJudged: "judged",
    e.TaskGraded: "graded",
    e.TaskDropped: "dropped",
    e.ProposalQueued: "queued",
    e.ProposalAccepted: "accepted",
    e.ProposalDeclined: "declined",
}


def open_task(
    thought: str, place: LogPosition, stage: TaskStage, number: int = CHANGE
) -> Executable:
    given = {"number": number, "stage": stage, "opened_seq": place.seq} | _stamp(place)
    its = select(thoughts.c.id, thoughts.c.kind, *map(literal, given.values())).where(
        thoughts.c.id == thought, ~thoughts.c.redacted
    )
    return tasks.insert().from_select(["thought", "kind", *given], its)


def drop_tasks(thought: str, place: LogPosition) -> Update:
    unfinished = tasks.c.stage.in_((*UNMERGED_STAGES, "queued"))
    dropping = tasks.update().where(tasks.c.thought == thought, unfinished)
    return dropping.values(stage="dropped", **_stamp(place))


def _stamp(place: LogPosition) -> dict[str, Any]:
    return {"changed_seq": place.seq, "changed_at": place.at}


def _update(event: e.TaskEvent, **changed: Any) -> Update:
    return tasks.update().filter_by(thought=event.thought, number=event.number).values(changed)


def _move(event: e.TaskEvent, place: LogPosition, **changed: Any) -> Update:
    return _update(event, hold=None, **changed, **_stamp(place))


@changes.register
def _(event: e.TaskEvent, place: LogPosition) -> Changes:
    yield _move(event, place, stage=_STAGE_AFTER[type(event)])


@changes.register
def _(
    event: e.TaskPlanned
    | e.TaskRendered
    | e.RenderGraded
    | e.SignalIgnored
    | e.CageRefused
    | e.MindAwakened,
    place: LogPosition,
) -> Changes:
    yield from ()


@changes.register
def _(event: e.TaskHeld, place: LogPosition) -> Changes:
    yield _update(event, hold=event.reason)


@changes.register
def _(event: e.TaskOverturned, place: LogPosition) -> Changes:
    yield _move(event, place, stage=event.resumes)
    # Its workflow has ended, and the Mind starts one for whatever was opened since it last looked.
    yield update_thought(event.thought, opened_seq=place.seq)


@changes.register
def _(event: e.RevertOpened, place: LogPosition) -> Changes:
    yield open_task(event.thought, place, "implementing", event.number)


@changes.register
def _(event: e.PatchGiven, place: LogPosition) -> Changes:
    # A contribution comes before its task, and no patch lets one skip its screening or scorecard.
    if event.author != "contributor":
        early = tasks.c.stage.in_(("screening", "scoring"))
        yield _move(event, place, stage=case((early, tasks.c.stage), else_="implementing"))


@changes.register
def _(event: e.TaskChecked, place: LogPosition) -> Changes:
    yield _move(event, place, stage="reviewing", base=event.base)


@changes.register
def _(event: e.TaskMerged, place: LogPosition) -> Changes:
    stage = "reverted" if event.grade_after_tick is None else "merged"
    yield _move(event, place, stage=stage, grade_after_tick=event.grade_after_tick)
