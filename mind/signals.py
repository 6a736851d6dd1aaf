"""Computes the tracked signals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from contract.events import OpenedVote
from contract.signals import Signal
from contract.vocabulary import STANCE_MAX, Outcome
from mind.correlation import correlation_milli
from mind.triage import MILLI


@dataclass(frozen=True)
class PastCommittee:
    """A committee whose ballot has closed."""

    features: Mapping[str, int]
    scores_milli: Mapping[str, int]
    spoke: Sequence[bool]
    votes: Sequence[OpenedVote]
    outcome: Outcome | None

    def gap_milli(self, stance: int) -> int:
        """From the mean, where the whole way from the middle to one end is 1,000."""
        total, count = sum(vote.stance for vote in self.votes), len(self.votes)
        return abs(stance * count - total) * MILLI // (count * STANCE_MAX)


def measure(committees: Sequence[PastCommittee]) -> dict[Signal, int]:
    """One with nothing to be measured from is left out."""
    votes = [(sat, vote) for sat in committees for vote in sat.votes]
    judged = [sat for sat in committees if sat.outcome in ("graduated", "abandoned")]
    graduated = [sat.features for sat in judged if sat.outcome == "graduated"]
    seats = [agent for sat in committees for agent in sat.scores_milli]
    likings = [(sat.scores_milli[v.agent], v.stance) for sat in judged for v in sat.votes]
    sides = [
        {vote.stance > 0 for vote in sat.votes if vote.stance} for sat in committees if sat.votes
    ]
    samples: dict[Signal, list[int]] = {
        "disagreement": [sat.gap_milli(vote.stance) for sat, vote in votes],
        "dissent": [MILLI * (len(taken) == 2) for taken in sides],
        "fidelity": [correlation_milli(likings)] if likings else [],
        "forecast_error": [sat.gap_milli(v.forecast) for sat, v in votes if v.forecast is not None],
        "breadth": [MILLI * len(set(seats)) // len(seats)] if seats else [],
        "participation": [MILLI * spoke for sat in committees for spoke in sat.spoke],
        "quorum": [MILLI * bool(sat.votes) for sat in committees],
        "graduation": [MILLI * (sat.outcome == "graduated") for sat in judged],
        "foresight": [features["long_term_value"] for features in graduated],
        "risk": [features["safety_risk"] for features in graduated],
    }
    return {name: sum(values) // len(values) for name, values in samples.items() if values}
