"""`ask --expect`, which turns a decision's winner into the command's exit code."""

from collections.abc import Sequence
from typing import Final

from contract.decisions import DecisionView, NewDecision
from contract.errors import InvalidRequest
from contract.evidence import STANDARD_INPUT
from contract.text import Untrusted, cleaned, quote_for_terminal
from mind.options import YES_AND_NO, sameness

# 1 is any error and 2 is misuse, as for every command.
ANOTHER_ANSWER: Final = 3
NO_ANSWER: Final = 4


def options_for(expected: Sequence[str], options: Sequence[str]) -> Sequence[str]:
    """Seats that proposed their own might word the expected answer in any other way."""
    if not expected:
        return options
    offered = options or [each.unquoted for each in YES_AND_NO]
    for each in expected:
        if _key(each) not in map(_key, offered):
            raise InvalidRequest(
                f"The expected answer {each[:50]!a} is not among the options.",
                "Give each possible answer with --option. Without any, they are Yes and No.",
            )
    return offered


def refuse_empty_context(new: NewDecision) -> None:
    """A command that fails before a pipe leaves nothing to object to, and a check would pass."""
    empty = [each.name for each in new.context if not (each.text or "").strip()]
    if empty and (STANDARD_INPUT in empty or len(empty) == len(new.context)):
        source = STANDARD_INPUT if STANDARD_INPUT in empty else empty[0]
        raise InvalidRequest(
            f"The context from {source} is empty.",
            "There is nothing to judge. Check the command or the file that gives it.",
        )


def judged(view: DecisionView, expected: Sequence[str]) -> tuple[int, str]:
    """The exit code, and a line that explains it."""
    wanted = " or ".join(quote_for_terminal(Untrusted(each)) for each in expected)
    if view.winner is None:
        return NO_ANSWER, f"Expected {wanted}, and the committee named no winner."
    if sameness(view.winner) not in map(_key, expected):
        return ANOTHER_ANSWER, f"Expected {wanted}, and got {quote_for_terminal(view.winner)}."
    return 0, f"The answer is {quote_for_terminal(view.winner)}, as expected."


def _key(typed: str) -> str:
    return sameness(cleaned(typed))
