"""From a decision's votes to its ranking, its confidence and, if it is sure enough, its winner.

Evidence is counted in log-odds. docs/decisions.md gives the method in words.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from statistics import mean
from typing import Final

from contract.decisions import Dissent, Doubt, Finding, Ranked, Scores
from contract.parameters import ModelCard
from contract.text import Untrusted
from mind.options import is_reversed, sameness
from mind.triage import MILLI

WINNING_CONFIDENCE_MILLI: Final = 750
# A seat that puts an option this far above all the others is wholly for it.
_FULL_LEAD_POINTS: Final = 5
_SETTLED_CONFIDENCE_MILLI: Final = 850
# Models share blind spots, which no number of votes can reveal.
_MOST_CONFIDENCE_MILLI: Final = 950
_SAME_MODEL_CORRELATION: Final = Fraction(1, 2)
_FURTHER_MODEL_SHARE: Final = Fraction(1, 2)
_ONE_ORDER_SHARE: Final = Fraction(3, 4)
_DOUBTING_SUPPORT: Final = Fraction(-1, 2)
# A seat whose best score is no higher finds every option bad.
_REJECTING_SCORE: Final = -3
_ASSUMED_ACCURACY_MILLI: Final = 850
_ASSUMED_SMALL_ACCURACY_MILLI: Final = 700
# What was believed of a model counts as this many outcomes.
_PRIOR_OUTCOMES: Final = 20


@dataclass(frozen=True)
class Ballot:
    """A seat's vote, with the place that gave it its order of the options."""

    vote: Scores
    place: int

    @property
    def doubt(self) -> Doubt | None:
        rejects_all = max(self.vote.scores) <= _REJECTING_SCORE
        return self.vote.doubt or ("none_is_good" if rejects_all else None)

    @property
    def trust(self) -> Fraction:
        """Each quotation that it invented halves its weight."""
        return Fraction(1, 2 ** (self.vote.invented or 0))

    def support(self, option: int) -> Fraction:
        """From -1, wholly against, to 1."""
        scores = self.vote.scores
        rival = max((score for n, score in enumerate(scores) if n != option), default=0)
        lead = Fraction(scores[option] - rival, _FULL_LEAD_POINTS)
        return max(min(lead, _DOUBTING_SUPPORT if self.doubt else Fraction(1)), Fraction(-1))


def accuracy_of(model: ModelCard, right_milli: Sequence[int] = ()) -> int:
    """`right_milli` has, for each known outcome, the share of the model's votes that were right."""
    assumed = _ASSUMED_SMALL_ACCURACY_MILLI if model.is_small else _ASSUMED_ACCURACY_MILLI
    prior = assumed if model.accuracy_milli is None else model.accuracy_milli
    return (prior * _PRIOR_OUTCOMES + sum(right_milli)) // (_PRIOR_OUTCOMES + len(right_milli))


def right_shares(ballots: Sequence[Ballot], option: int) -> dict[str, int]:
    """By model, in thousandths. A seat that backed no option was neither right nor wrong."""
    sure = [b for b in ballots if any(b.support(n) > 0 for n in range(len(b.vote.scores)))]
    return {
        model: MILLI * sum(each.support(option) > 0 for each in own) // len(own)
        for model, own in _by_model(sure).items()
    }


def find(
    options: Sequence[Untrusted], ballots: Sequence[Ballot], accuracy_milli: Mapping[str, int]
) -> Finding:
    weights = _weights(ballots, accuracy_milli)
    votes = [each.vote for each in ballots]
    for option in range(len(options)):
        confidence_milli = _confidence_milli(option, ballots, accuracy_milli)
        if confidence_milli >= WINNING_CONFIDENCE_MILLI:
            finding = ranked(options, votes, weights, winner=option)
            return finding.model_copy(update={"confidence_milli": confidence_milli})
    finding = ranked(options, votes, weights)
    return finding.model_copy(update={"too_close": True, "doubt": _doubt(ballots, weights)})


def could_name_a_winner(voices: Sequence[str], accuracy_milli: Mapping[str, int]) -> bool:
    """Whether seats on these models would be sure enough if they all agreed."""
    worths = [_worth(model, seats, accuracy_milli) for model, seats in Counter(voices).items()]
    return _chance_milli(_pooled(worths)) >= WINNING_CONFIDENCE_MILLI


def is_settled(
    options: Sequence[Untrusted],
    ballots: Sequence[Ballot],
    accuracy_milli: Mapping[str, int],
    to_come: Sequence[tuple[str, int]],
) -> bool:
    """Whether the seats to come, each given by its model and place, may be spared.

    They may once both orders have been read, if all agree firmly or no winner is in reach.
    """
    if len({is_reversed(each.place) for each in ballots}) < 2:
        return False
    for option in range(len(options)):
        confidence_milli = _confidence_milli(option, ballots, accuracy_milli)
        unanimous = all(each.support(option) > 0 for each in ballots)
        if unanimous and confidence_milli >= _SETTLED_CONFIDENCE_MILLI:
            return True
        scores = tuple(_FULL_LEAD_POINTS * (n == option) for n in range(len(options)))
        backing = ballots[0].vote.model_copy(
            update={"scores": scores, "doubt": None, "invented": None}
        )
        backers = [Ballot(backing.model_copy(update={"model": m}), place) for m, place in to_come]
        at_best = _confidence_milli(option, [*ballots, *backers], accuracy_milli)
        if at_best >= WINNING_CONFIDENCE_MILLI and not _others_agree(option, ballots):
            return False
    return True


def ranked(
    options: Sequence[Untrusted],
    votes: Sequence[Scores],
    weights: Sequence[Fraction | int],
    winner: int | None = None,
) -> Finding:
    """By mean score, but for the winner: extreme scores can move a mean and not a confidence."""
    means = [
        Fraction(sum(w * vote.scores[n] for vote, w in zip(votes, weights, strict=True)))
        / sum(weights)
        for n in range(len(options))
    ]
    order = sorted(
        range(len(options)), key=lambda n: (n != winner, -means[n], sameness(options[n]))
    )
    ranking = tuple(
        Ranked(
            option=options[n],
            mean_milli=means[n] * MILLI // 1,
            first_choices=sum(_is_first(vote.scores, n) for vote in votes),
        )
        for n in order
    )
    if len(order) == 1:
        return Finding(ranking=ranking, too_close=False)
    return Finding(
        ranking=ranking,
        margin_milli=(means[order[0]] - means[order[1]]) * MILLI // 1,
        too_close=False,
        dissent=_dissent(options, order, votes),
    )


def _others_agree(option: int, ballots: Sequence[Ballot]) -> bool:
    """Whether every seat so far is against the option, which then has no claim on more votes."""
    return all(each.support(option) < 0 for each in ballots)


def _confidence_milli(
    option: int, ballots: Sequence[Ballot], accuracy_milli: Mapping[str, int]
) -> int:
    evidence = [
        _support(option, own) * _worth(model, len(own), accuracy_milli)
        for model, own in _by_model(ballots).items()
    ]
    against = _pooled([-each for each in evidence if each < 0])
    return _chance_milli(_pooled([each for each in evidence if each > 0]) - against)


def _chance_milli(log_odds: Fraction) -> int:
    chance = 1 / (1 + (-Decimal(log_odds.numerator) / log_odds.denominator).exp())
    return min(int(chance * MILLI), _MOST_CONFIDENCE_MILLI)


def _support(option: int, ballots: Sequence[Ballot]) -> Fraction:
    """The two orders count equally, so that a vote for whatever came first is worth nothing."""
    by_order = defaultdict(list)
    for each in ballots:
        by_order[is_reversed(each.place)].append(each.support(option) * each.trust)
    support = mean(mean(supports) for supports in by_order.values())
    return support if len(by_order) == 2 else support * _ONE_ORDER_SHARE


def _worth(model: str, seats: int, accuracy_milli: Mapping[str, int]) -> Fraction:
    """The log-odds that a model's seats carry when they all agree: never twice one seat's."""
    right = min(max(accuracy_milli.get(model, _ASSUMED_SMALL_ACCURACY_MILLI), 510), 990)
    one_seat = Fraction((Decimal(right) / (MILLI - right)).ln())
    return one_seat * seats / (1 + (seats - 1) * _SAME_MODEL_CORRELATION)


def _pooled(evidence: Sequence[Fraction]) -> Fraction:
    strongest = max(evidence, default=Fraction(0))
    return strongest + (sum(evidence) - strongest) * _FURTHER_MODEL_SHARE


def _by_model(ballots: Sequence[Ballot]) -> dict[str, list[Ballot]]:
    grouped = defaultdict(list)
    for each in ballots:
        grouped[each.vote.model].append(each)
    return grouped


def _weights(ballots: Sequence[Ballot], accuracy_milli: Mapping[str, int]) -> list[Fraction]:
    seats = Counter(each.vote.model for each in ballots)
    each_seat = {model: _worth(model, n, accuracy_milli) / n for model, n in seats.items()}
    return [each_seat[each.vote.model] * each.trust for each in ballots]


def _doubt(ballots: Sequence[Ballot], weights: Sequence[Fraction]) -> Doubt:
    """The doubt with most weight, if the seats that doubt hold a third of it."""
    held = defaultdict[Doubt, Fraction](Fraction)
    for each, weight in zip(ballots, weights, strict=True):
        if each.doubt:
            held[each.doubt] += weight
    if 3 * sum(held.values()) < sum(weights):
        return "too_close"
    return max(sorted(held, reverse=True), key=held.__getitem__)


def _is_first(scores: Sequence[int], place: int) -> bool:
    return scores[place] == max(scores) and scores.count(max(scores)) == 1


def _dissent(
    options: Sequence[Untrusted], order: Sequence[int], votes: Sequence[Scores]
) -> Dissent | None:
    best, *others = order
    gaps = [(vote.scores[n] - vote.scores[best], vote, n) for vote in votes for n in others]
    gap, vote, place = max(gaps, key=lambda each: each[0])
    if gap <= 0:
        return None
    return Dissent(agent=vote.agent, prefers=options[place], by=gap, rationale=vote.rationale)
