"""How rules version 1 read a decision. Those that were convened under it keep their result."""

import re
from collections.abc import Sequence
from typing import Final

from contract.decisions import Finding, Scores
from contract.text import Untrusted
from contract.vocabulary import Form
from mind.finding import ranked
from mind.triage import MILLI

_LEAST_MARGIN_MILLI: Final = 500
_YES_OR_NO: Final = re.compile(
    r"(?is)(^|[.!?,:;]\s+)\W*(should|shall|is|are|am|was|were|do|does|did|can|could|would|will|has|have|must|may)"
    r"\b(?![^?]*\bor\b(?! not))[^.?!]*[?.]?\W*$"
)


def form_of(question: Untrusted) -> Form:
    return "yes_no" if _YES_OR_NO.search(question.unquoted) else "open"


def find(options: Sequence[Untrusted], votes: Sequence[Scores]) -> Finding:
    finding = ranked(options, votes, [1] * len(votes))
    if len(options) == 1:
        return finding
    first, second = (options.index(each.option) for each in finding.ranking[:2])
    leads = [vote.scores[first] - vote.scores[second] for vote in votes]
    narrow = sum(leads) * MILLI // len(votes) < _LEAST_MARGIN_MILLI
    # Whether the mean lead is under its own standard error, which comes to this.
    within_its_error = sum(leads) ** 2 < sum(lead**2 for lead in leads)
    return finding.model_copy(update={"too_close": narrow or within_its_error})
