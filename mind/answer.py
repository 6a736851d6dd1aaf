"""Which of a committee's answers in words stands for them all."""

import re
from collections.abc import Sequence
from fractions import Fraction

from contract.views import AnswerView, VoteView


def typical_answer(votes: Sequence[VoteView]) -> AnswerView | None:
    """The one that shares most words with the others and, among equals, the surest."""
    given = [(vote, vote.rationale) for vote in votes if vote.rationale]
    words = {
        vote.agent: set(re.findall(r"\w{3,}", text.unquoted.casefold())) for vote, text in given
    }

    def likeness(agent: str) -> Fraction:
        own, others = words[agent], (each for name, each in words.items() if name != agent)
        return Fraction(sum(Fraction(len(own & each), len(own | each) or 1) for each in others))

    if not given:
        return None
    vote, text = max(given, key=lambda each: (likeness(each[0].agent), each[0].stance))
    return AnswerView(agent=vote.agent, text=text)
