"""Tells what has become of graduated thoughts."""

from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from typing import Any, Final

from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract import tasks as shapes
from contract.render import RenderView
from contract.tasks import CHANGE, PROPOSAL_DAYS, ProposalStatus, TaskStage, TaskStatus
from contract.text import Untrusted
from contract.wording import task_wording as wording
from domains.changes.queries import read_circumstances, read_tasks
from domains.changes.render.pictures import readable_pictures
from mind.tasks import Circumstances, Logged, Task, lacks_a_patch
from substrate.db.log import now
from substrate.db.texts import read_texts

Texts = Mapping[str, Untrusted]
Pictures = Collection[tuple[str, int, str]]

PROPOSAL_LIFE: Final = timedelta(days=PROPOSAL_DAYS)
_STATUS_AT: Final[dict[TaskStage, TaskStatus]] = {
    "reviewing": "in_review",
    "offering": "in_review",
    "awaiting_approval": "awaiting_approval",
    "snapshotting": "awaiting_approval",
    "merging": "awaiting_approval",
    "merged": "merged",
    "judged": "merged",
    "reverted": "merged",
    "graded": "graded",
    "dropped": "dropped",
}


async def describe_tasks(
    connection: AsyncConnection, thoughts: Collection[str]
) -> dict[str, dict[str, Any]]:
    """By thought, the fields of its view."""
    if not thoughts or not (tasks := await read_tasks(connection, thoughts)):
        return {}
    world = await read_circumstances(connection)
    ids = [ref.id for task in tasks for each in task.history for ref in e.text_refs(each.event)]
    texts = {name: stored.text for name, stored in (await read_texts(connection, ids)).items()}
    drawn = [task.thought for task in tasks if task.rendered]
    pictures = await readable_pictures(connection, drawn) if drawn else set()
    fields: dict[str, dict[str, Any]] = {task.thought: {} for task in tasks}
    for task in tasks:
        if task.kind == "change":
            fields[task.thought]["task" if task.number == CHANGE else "revert"] = _task(
                task, world, texts, pictures
            )
        else:
            fields[task.thought]["proposal"] = _proposal(task, texts)
    return fields


def has_lapsed(task: Task) -> bool:
    return task.stage == "queued" and now() > task.changed_at + PROPOSAL_LIFE


def _proposal(task: Task, texts: Texts) -> shapes.ProposalView:
    status: ProposalStatus = "lapsed" if has_lapsed(task) else task.stage  # type: ignore[assignment]
    message = wording.LAPSED if status == "lapsed" else _last_word(task)
    declined = task.last(e.ProposalDeclined)
    return shapes.ProposalView(
        status=status,
        message=f"{message} {wording.NEVER_EXECUTED}",
        reason=_said(texts, declined.reason if declined else None),
    )


def _task(task: Task, world: Circumstances, texts: Texts, pictures: Pictures) -> shapes.TaskView:
    card, checked, review = task.last(e.TaskScored), task.checked, task.review
    merged, judged = task.last(e.TaskMerged), task.last(e.TaskJudged)
    before, unstaffed = merged.before if merged else None, lacks_a_patch(task, world)
    names = [given.signed_off_by for given in task.all(e.PatchGiven)]
    return shapes.TaskView(
        status="unstaffed" if unstaffed else _STATUS_AT.get(task.stage, "implementing"),
        stage=task.stage,
        message=wording.UNSTAFFED[task.number] if unstaffed else _last_word(task),
        contributor=_said(texts, next(iter(names), None)),
        scorecard=card
        and shapes.ScorecardView(
            **card.model_dump(include={"signal", "direction", "ticks"}),
            message=wording.scorecard(card),
            before=before,
            after=judged.after if judged else None,
        ),
        patch=checked
        and shapes.PatchView(
            **checked.model_dump(include={"base", "commit", "files"}),
            author=task.latest(e.TaskPatched).author,
            diff=_said(texts, checked.diff),
            checks=checked.results,
            render=_render(task, pictures),
        ),
        review=[
            shapes.OpinionView(
                reviewer=each.agent or each.model,
                approves=each.approves,
                reason=_said(texts, each.reason),
            )
            for each in (review.opinions if review else ())
        ],
        grade=judged.grade if judged else None,
        steps=[step for each in task.history if (step := _step(each, card, before, texts))],
    )


def _render(task: Task, pictures: Pictures) -> RenderView | None:
    if (rendered := task.rendered) is None:
        return None
    graded = task.render_grade
    return RenderView(
        before=rendered.before,
        after=rendered.after,
        pictures=[p for p in rendered.pictures if (task.thought, task.number, p.after) in pictures],
        grader=graded and graded.model,
        answers=graded.answers if graded else (),
    )


def _last_word(task: Task) -> str:
    held = task.last(e.TaskHeld) if task.seq_of(e.TaskHeld) > task.version else None
    if told := held or task.last(e.TaskRejected) or task.drop:
        return wording.step(told, None) or ""
    graded = task.last(e.TaskGraded)
    return (
        f"{wording.STAGE[task.stage]} {wording.GRADE[graded.grade]}"
        if graded
        else wording.STAGE[task.stage]
    )


def _step(
    logged: Logged, card: e.TaskScored | None, before: int | None, texts: Texts
) -> shapes.TaskStepView | None:
    if (
        message := wording.step(event := logged.event, before, card.signal if card else None)
    ) is None:
        return None
    said: Sequence[e.TextRef | None] = ()
    lines = None
    match event:
        case e.TaskPlanned():
            said = [goal for wave in event.waves for goal in wave]
        case e.TaskSetBack():
            complaints, diff = _said(texts, event.complaints), _said(texts, event.diff)
            found = (complaints or (diff and Untrusted(wording.RUNNERS_WORDS)), diff)
            lines = Untrusted("\n\n".join(text.unquoted for text in found if text))
        case e.TaskRejected() | e.TaskJudged():
            said = [event.reason]
        case e.TaskDropped():
            said = [event.said]
    return shapes.TaskStepView(
        seq=logged.seq,
        at=logged.at,
        message=message,
        alarming=isinstance(event, e.CageRefused | e.TaskSetBack | e.TaskDropped | e.TaskRejected),
        said=[text for ref in said if (text := _said(texts, ref))],
        lines=lines or None,
    )


def _said(texts: Texts, ref: e.TextRef | None) -> Untrusted | None:
    return texts.get(ref.id) if ref else None
