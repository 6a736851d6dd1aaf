"""From stances to a verdict, or back to the pool."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from contract.parameters import CommitteeRules
from contract.vocabulary import OUTAGES, Failure, Outcome, ThoughtKind

MAX_WAIT_TICKS: Final = 64


@dataclass(frozen=True)
class Verdict:
    """What a ballot's stances come to."""

    outcome: Outcome
    mean_milli: int
    in_favour: int
    against: int


def has_quorum(cast: int, seats: int) -> bool:
    return 3 * cast >= 2 * seats


def voided_by_outage(cast: int, blocked: Sequence[Failure], seats: int) -> bool:
    """Whether the seats lost to an outage would have made the quorum."""
    return has_quorum(cast + sum(reason in OUTAGES for reason in blocked), seats)


def resolve(kind: ThoughtKind, stances: Sequence[int], rules: CommitteeRules) -> Verdict:
    total = sum(stances)
    in_favour = sum(stance > 0 for stance in stances)
    against = sum(stance < 0 for stance in stances)
    threshold = rules.change_threshold if kind == "change" else rules.proposal_threshold
    outcome: Outcome
    if kind == "question":
        outcome = "answered"
    elif total >= threshold * len(stances) and in_favour > against:
        outcome = "graduated"
    else:
        outcome = "abandoned"
    size_milli = abs(total) * 1000 // len(stances)
    return Verdict(outcome, size_milli if total > 0 else -size_milli, in_favour, against)


def return_tick(tick: int, outages: Sequence[bool], rules: CommitteeRules) -> int | None:
    """When an idea may be promoted again, or None if it expires.

    `outages` has an entry for each of its void ballots, true where an outage was the cause.
    """
    if sum(not outage for outage in outages) >= rules.void_ballots:
        return None
    return tick + min(1 << len(outages), MAX_WAIT_TICKS)
