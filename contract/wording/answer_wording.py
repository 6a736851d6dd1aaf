"""Where a decision stands, in one line for a program's user. It holds nobody else's words."""

from typing import Final

from contract.decisions import DecisionView
from contract.figures import counted
from contract.wording import decision_wording

HELD: Final = "The mind is held, so this waits until its owner resumes it."


def standing(view: DecisionView, *, is_held: bool) -> str:
    status = decision_wording.STATUS[view.status]
    if view.closed_at:
        return f"{status} {view.failure or decision_wording.result(view)}"
    if is_held:
        return HELD
    if view.waiting:
        return view.waiting.message
    if not view.seats:
        return status
    voters = [seat for seat in view.seats if seat.role != "tempter"]
    votes = f"{sum(seat.voted for seat in voters)} of {counted(len(voters), 'vote')}"
    return f"{status} So far: {counted(len(view.conversation), 'remark')}, and {votes}."
