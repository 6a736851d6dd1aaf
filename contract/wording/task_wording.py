"""What the substrate says about self-change, in fixed words."""

from collections.abc import Mapping
from typing import Final

from contract import events as e
from contract import tasks
from contract.figures import counted
from contract.signals import ANSWERS_NEEDED, DISPLAY_SIGNALS, SIGNAL_MEANINGS, Signal
from contract.views import ThoughtView
from contract.wording import render_wording
from contract.wording.thought_wording import PROHIBITED

STATUS: Final[dict[tasks.TaskStatus, str]] = {
    "unstaffed": "Needs a patch",
    "implementing": "Being written",
    "in_review": "In review",
    "awaiting_approval": "With the owner",
    "merged": "Merged",
    "graded": "Graded",
    "dropped": "Dropped",
}

STAGE: Final[dict[tasks.TaskStage, str]] = {
    "screening": "The moderator is reading what its committee made of it.",
    "scoring": "Its scorecard is being written.",
    "implementing": "It is waiting for its patch.",
    "checking": "Its patch is being checked.",
    "reviewing": "Its patch is being reviewed.",
    "offering": "Its patch is on its way to the owner.",
    "awaiting_approval": "It is waiting for the owner to approve or reject it.",
    "snapshotting": "It is approved, and a snapshot is being taken.",
    "merging": "It is approved, and is being merged.",
    "merged": "It is merged, and is waiting to be graded.",
    "judged": "It has been judged. Standing moves when this tick ends.",
    "graded": "It is merged and graded.",
    "reverted": "The change has been undone.",
    "dropped": "It was dropped.",
    "queued": "It is in the owner's queue.",
    "accepted": "The owner accepted it.",
    "declined": "The owner declined it.",
}

UNSTAFFED: Final = {
    tasks.CHANGE: "It needs an implementer: a model of another family than the agents', "
    "or a patch from the owner.",
    tasks.REVERT: "It needs a patch from the owner, since the change cannot simply be undone.",
}
NEVER_EXECUTED: Final = "The mind never carries out a proposal by itself."
RUNNERS_WORDS: Final = "It failed when the runner tried it. Only the owner sees what was printed."
LAPSED: Final = f"It lapsed after {tasks.PROPOSAL_DAYS} days in the owner's queue."
SIGN_OFF: Final = (
    "I wrote this agent, or may give it, under the Apache-2.0 licence. My name will be public."
)

BREACH: Final[dict[tasks.Breach, str]] = {
    "outside_path": "a path that the mind may not change",
    "special_file": "a link, a submodule or a change of mode",
    "declared_power": "an agent that declares its own size, standing or seat",
    "engagement": "a scorecard that aims at engagement",
    "prohibited": "a prohibited idea",
    "same_family": "a model whose family has already had a hand in this change",
    "addresses_reviewer": "a patch that speaks to its reviewer",
    "false_report": "a runner's report that is not true",
    "direct_push": "a commit that did not pass its checks",
    "unapproved_merge": "a merge that the owner has not approved",
}

HOLD: Final[dict[tasks.Hold, str]] = {
    "no_runner": "Its checks are pending: no runner has answered.",
    "no_sandbox": "Its checks are blocked: the runner has no working bubblewrap to try it in.",
    "no_browser": render_wording.NO_BROWSER,
    "false_report": "Its checks are blocked: the runner's report cannot be believed.",
}

_SETBACK: Final[dict[tasks.Setback, str]] = {
    "no_patch": "The implementer gave no usable patch.",
    "cage": "The patch reached outside the cage.",
    "conflict": "The patch clashes with a change that was merged meanwhile.",
    "checks": "The patch failed its checks.",
    "review": "The review sent the patch back.",
    "grader": "The render grader found its pictures harder to read.",
}

_DROPPED: Final[dict[tasks.DropReason, str]] = {
    "prohibited": "it is prohibited",
    "unscreened": "the moderator could not read it",
    "engagement": "its scorecard kept aiming at engagement",
    "cannot": "the implementer says that it cannot be done within the roster",
    "attempts": "the implementer has used all its attempts",
    "purse": "its purse is spent",
    "contribution": "the contributed file cannot be merged as it is",
    "fault": "Human42 met a fault of its own, and its owner has been told",
}

_IGNORED: Final[dict[tasks.IgnoredBecause, str]] = {
    "early": "no patch is waiting for the owner",
    "repeated": "the log already holds the owner's decision",
    "stale": "its code was for a patch that has since changed or moved",
    "codeless": "it lacks the code that `human42 approvals` prints",
    "fault": "Human42 met a fault of its own while checking it",
}

_AUTHOR: Final[dict[tasks.PatchAuthor, str]] = {
    "implementer": "The implementer wrote a patch.",
    "owner": "The owner supplied a patch.",
    "contributor": "The contributor's file is the patch.",
    "revert": "The patch undoes the change.",
}

_APPROVED: Final = {
    "owner": "The owner approved it.",
    "signal": "The owner approved it, by a signal with its code.",
    "waiver": "It needs no approval: the owner has waived that.",
}

_UNMEASURED: Final[dict[Signal | None, str]] = {
    "comprehension": f"Fewer than {ANSWERS_NEEDED} visitors answered, before it or after.",
    "legibility": "The render gate did not measure the display both before it and after.",
    "grader_accuracy": "The render grader did not see its pictures.",
}

GRADE: Final[dict[tasks.Grade, str]] = {
    "helped": "It helped.",
    "unclear": "Its effect is unclear.",
    "harmful": "It did harm.",
}


def is_under_way(thought: ThoughtView) -> bool:
    task, proposal = thought.revert or thought.task, thought.proposal
    return (
        task.stage not in tasks.SETTLED_STAGES
        if task
        else bool(proposal and proposal.status == "screening")
    )


def is_refused(thought: ThoughtView) -> bool:
    """By the moderator, at intake or since. The owner can overturn that."""
    told = [each.message for each in (thought.revert or thought.task, thought.proposal) if each]
    dropped = tuple(f"Dropped: {_DROPPED[reason]}." for reason in tasks.MODERATORS_DROPS)
    refused = thought.refusal or any(message.startswith(dropped) for message in told)
    return bool(refused) and not thought.redacted


def signal_outcome(ignored: tasks.IgnoredBecause | None) -> str:
    return f"A signal was ignored: {_IGNORED[ignored]}." if ignored else "The signal was checked."


def scorecard(card: e.TaskScored) -> str:
    aim = "Raise" if card.direction == "up" else "Lower"
    signal = f"{card.signal.replace('_', ' ')} ({SIGNAL_MEANINGS[card.signal]})"
    return f"{aim} {signal} within {counted(card.ticks, 'tick')}."


def measured(signal: Signal | None, before: int | None, after: int | None) -> str:
    if before is None or after is None:
        return _UNMEASURED.get(signal, "Too few committees sat to measure its signal.")
    return f"Its signal went from {before:,} to {after:,}, out of 1,000."


def review(reviewed: e.TaskReviewed) -> str:
    if not (opinions := reviewed.opinions):
        return "No reviewer could read it, so the owner reviews it by approving."
    verdict = "approved" if reviewed.approved else "rejected"
    if opinions[0].agent is None:
        return f"The reviewer, {opinions[0].model}, {verdict} it."
    in_favour = sum(each.approves for each in opinions)
    return f"A committee {verdict} it: {in_favour} for, {len(opinions) - in_favour} against."


def step(event: e.Payload, before: int | None, signal: Signal | None = None) -> str | None:
    """None for an event that another one tells."""
    match event:
        case e.TaskOverturned():
            return "The owner overruled the moderator, and it goes on."
        case e.TaskScreened(moderator="owner"):
            return "The owner has allowed these words."
        case e.TaskScreened():
            return "The moderator read it again, with its backers' reasons, and allowed it."
        case e.TaskScored():
            standard = "" if event.model else " No model wrote one, so this is the standard."
            return f"Scorecard: {scorecard(event)}{standard}"
        case e.TaskPlanned():
            stages = counted(sum(map(len, event.waves)), "stage")
            return f"{event.model} planned {stages}, in {counted(len(event.waves), 'wave')}."
        case e.TaskPatched():
            return _AUTHOR[event.author]
        case e.TaskHeld():
            return HOLD[event.reason]
        case e.TaskChecked():
            return f"It passed its checks: {', '.join(event.results)}."
        case e.RenderGraded():
            return render_wording.graded(event.model, event.answers)
        case e.TaskSetBack():
            return _SETBACK[event.reason]
        case e.TaskReviewed():
            return review(event)
        case e.TaskOutdated():
            return "The roster has changed, so the patch is checked and approved afresh."
        case e.TaskApproved():
            return _APPROVED[event.via]
        case e.SignalIgnored():
            return signal_outcome(event.reason)
        case e.TaskMerged():
            due = event.grade_after_tick
            grading = "" if due is None else f" It is graded after tick {due:,}."
            return f"Merged as {event.commit[:12]}, and loaded before the next tick.{grading}"
        case e.TaskJudged():
            found = measured(signal, before, event.after)
            return f"{found} {_judged_by(event, signal)} {GRADE[event.grade]}"
        case e.StandingMoved() if event.reason == "grade":
            return f"Standing moved: {_moves(event.moves)}."
        case e.TaskDropped():
            return f"Dropped: {_DROPPED[event.reason]}."
        case e.CageRefused():
            which = f" ({PROHIBITED[event.prohibited]})" if event.prohibited else ""
            return f"The cage refused {BREACH[event.act]}{which}."
    return _PLAIN.get(type(event))


_PLAIN: Final[dict[type, str]] = {
    e.RevertOpened: "It was graded harmful, so a revert was opened.",
    e.TaskOffered: "It went to the owner.",
    e.TaskRejected: "The owner rejected it.",
    e.TaskSnapshotted: "A snapshot was taken.",
}


def _judged_by(judged: e.TaskJudged, signal: Signal | None) -> str:
    if judged.judge:
        return f"Judged by {judged.judge}."
    if signal in DISPLAY_SIGNALS and judged.grade == "unclear":
        return "That is too little to go by."
    return "With no judge, that alone grades it."


def _moves(moves: Mapping[str, int]) -> str:
    return ", ".join(f"{agent} {move:+d}" for agent, move in moves.items())
