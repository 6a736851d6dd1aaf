"""What a task's pull request, statuses or issue say."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final

from contract import events as e
from contract.tasks import CHANGE
from contract.text import Untrusted, shortened
from contract.wording import task_wording
from domains.changes.views import has_lapsed
from mind.tasks import Task
from substrate.forges.forge import Content
from substrate.forges.quoting import as_text

REDACTED: Final = "Redacted"
_REASON_MAX_CHARS: Final = 600
_DECIDED_AT_HOME: Final = "This is a mirror. Nothing done here reaches the mind."


@dataclass(frozen=True)
class Words:
    """Those of a task's texts that are still there."""

    thought: Untrusted | None
    texts: Mapping[str, Untrusted]
    page: str | None


def marker(task: Task) -> str:
    return f"<!-- human42 {task.thought}-{task.number} -->"


def name(task: Task) -> str:
    """It holds nobody's words: a title cannot be escaped, and its history cannot be erased."""
    kind = task.kind.capitalize() if task.number == CHANGE else "Revert"
    return f"{kind} {task.thought}"


def content(task: Task, words: Words) -> Content:
    if words.thought is None:
        return Content(REDACTED, marker(task))
    told = _of_a_change(task, words) if task.kind == "change" else _of_a_proposal(task)
    if (no := task.last(e.TaskRejected) or task.last(e.ProposalDeclined)) and no.reason:
        told += _reason("The owner's reason", no.reason, words)
    page = [f"[Its page]({words.page}) has the whole story."] if words.page else []
    parts = [marker(task), f"> {as_text(words.thought)}", *told, *page, _DECIDED_AT_HOME]
    return Content(name(task), "\n\n".join(parts))


def check_statuses(task: Task) -> list[dict[str, str]]:
    return [
        _status(check, "success", "Passed.") if passed else _status(check, "failure", "Failed.")
        for check, passed in task.latest(e.TaskChecked).results.items()
    ]


def review_status(task: Task) -> dict[str, str]:
    if task.review and task.review.approved:
        return _status("review", "success", "The review approved it.")
    if task.seq_of(e.TaskApproved) > task.seq_of(e.TaskChecked):
        return _status("review", "success", "The owner reviewed it, by approving.")
    return _status("review", "pending", "No model could review it, so the owner does.")


def _status(context: str, state: str, description: str) -> dict[str, str]:
    return {"context": f"human42/{context}", "state": state, "description": description}


def _of_a_change(task: Task, words: Words) -> list[str]:
    # A closed pull request is not kept up with its grade.
    told = ["It is merged." if task.last(e.TaskMerged) else task_wording.STAGE[task.stage]]
    if card := task.last(e.TaskScored):
        told.append(f"**Scorecard:** {task_wording.scorecard(card)}")
    for opinion in task.review.opinions if task.review else ():
        side = "for" if opinion.approves else "against"
        reviewer = as_text(Untrusted(opinion.agent or opinion.model))
        told += _reason(f"{reviewer}, {side}", opinion.reason, words)
    return told


def _of_a_proposal(task: Task) -> list[str]:
    stage = task_wording.LAPSED if has_lapsed(task) else task_wording.STAGE[task.stage]
    return [f"{stage} {task_wording.NEVER_EXECUTED}"]


def _reason(whose: str, ref: e.TextRef, words: Words) -> list[str]:
    said = words.texts.get(ref.id)
    return [f"{whose}: {as_text(shortened(said, _REASON_MAX_CHARS))}"] if said else []
