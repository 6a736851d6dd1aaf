"""The render grader reads a patch's pictures as a stranger would, and its answers are marked."""

from collections.abc import Sequence
from typing import Final

from contract import events as e
from contract.parameters import ModelCard
from contract.render import Asked, GradedAnswer, Moment
from contract.wording import render_wording
from domains.changes.render.pictures import read_picture
from domains.changes.render.scenes import pictured
from domains.changes.task_steps import Job, TaskSteps
from domains.models.questions import judging

# One answer more or less is within what a model varies by.
_ANSWERS_LOST_MAX: Final = 1


def known_answers(moment: Moment) -> dict[Asked, str]:
    scene = pictured(moment)
    if remark := scene.ending_in("remark"):
        return {"speaker": remark["agent"]}
    stances = {name: vote["stance"] for name, vote in scene.votes.items()}
    return {
        "winner": "for" if sum(stances.values()) > 0 else "against",
        "keenest": max(stances, key=stances.__getitem__),
        "opponent": min(stances, key=stances.__getitem__),
    }


async def grade_pictures(work: TaskSteps, job: Job, barred: Sequence[str]) -> None:
    """Records nothing unless one model has answered for every picture."""
    if not (rendered := job.task.rendered) or not all(pair.before for pair in rendered.pictures):
        return
    # Each picture is a call of its own, in an order that does not tell which side it is from.
    shown = {
        digest: pair.moment
        for pair in rendered.pictures
        for digest in (pair.before, pair.after)
        if digest
    }
    model: ModelCard | None = None
    replies: dict[str | None, dict[Asked, str]] = {}
    for digest, moment in sorted(shown.items()):
        async with work.database.autocommit() as connection:
            if not (png := await read_picture(connection, digest)):
                return
        seats = sorted(pictured(moment).main["seats"])
        question = judging.read_picture(png, list(known_answers(moment)), seats)
        call_context = work.call_context(job, f"picture/{digest}", "grader", barred)
        asking = work.broker.ask(call_context, question, model.name if model else None)
        answer = await work.unless_it_fails(call_context, asking)
        if not answer or model not in (None, answer[0]):
            return
        model, replies[digest] = answer
    answers = [
        GradedAnswer(
            moment=pair.moment,
            asked=asked,
            before=replies[pair.before].get(asked) == right,
            after=replies[pair.after].get(asked) == right,
        )
        for pair in rendered.pictures
        for asked, right in known_answers(pair.moment).items()
    ]
    if model:
        await work.record(
            job.task,
            e.RenderGraded,
            digest=job.task.latest(e.TaskChecked).digest,
            model=model.name,
            family=model.family,
            answers=answers,
        )


def objections(graded: e.RenderGraded | None) -> list[str]:
    """Empty unless the patch has made the pictures clearly harder to read."""
    answers = graded.answers if graded else ()
    if sum(each.before - each.after for each in answers) <= _ANSWERS_LOST_MAX:
        return []
    return [render_wording.lost_answer(each) for each in answers if each.before and not each.after]
