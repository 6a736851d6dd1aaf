"""The figures of an evaluation."""

from collections import defaultdict
from collections.abc import Sequence
from math import sqrt
from statistics import fmean, stdev
from typing import Any, Final

from pydantic import Field

from contract.research import NO_WINNER, Answer, Arm, Judged, Labelled, Task
from contract.shape import Shape

_Z: Final = 1.96


class Rate(Shape):
    """A share, with its 95% interval."""

    rate: float
    low: float
    high: float
    rows: int
    cost_micros: int | None = None


class Band(Shape):
    """The winners that were named with a confidence of `least` or up to ten points more."""

    least: float
    rows: int
    stated: float
    right: float


class Score(Shape):
    """How one contender did. Every answer that it gave and got wrong is confidently wrong."""

    right: Rate
    confidently_wrong: Rate
    no_answer: Rate
    calls: int
    cost_micros: int
    calibration: tuple[Band, ...] = ()


class Measures(Shape):
    task: Task
    rows: int
    labelled: int
    accuracy: float | None
    rates: dict[str, Rate]
    # For the committee, and for each single model by its name.
    scores: dict[str, Score] = Field(default_factory=dict)
    # By model, how often a vote that backed an option was right.
    vote_accuracy: dict[str, Rate] = Field(default_factory=dict)
    cost_micros: int
    refused: int | None = None
    effective_votes: float | None = None
    seats: float | None = None
    votes_mended: int | None = None
    votes_broken: int | None = None


def measure(task: Task, judged: Sequence[Judged]) -> Measures:
    scored = [each for each in judged if each.row.label]
    scores = {"committee": _score([(each.row, each.committee) for each in scored])} | {
        model: _score([(each.row, each.singles[model]) for each in scored if model in each.singles])
        for model in dict.fromkeys(model for each in scored for model in each.singles)
    }
    figures = {"verdicts": _verdicts, "moderation": _moderation, "decisions": _decisions}[task]
    own = figures(scored, scores)
    return Measures(
        task=task,
        rows=len(judged),
        labelled=len(scored),
        accuracy=scores["committee"].right.rate if scored else None,
        rates={name: rate for name, rate in own.pop("rates").items() if rate.rows},
        scores=scores if scored and task != "moderation" else {},
        cost_micros=sum(each.cost_micros for each in judged),
        **own,
    )


def is_right(row: Labelled, answer: Answer) -> bool:
    """To have no winner is right only by a stated doubt, and not for want of a quorum."""
    return answer.doubt is not None if row.label == NO_WINNER else answer.chose == row.label


def _score(answers: Sequence[tuple[Labelled, Answer]]) -> Score:
    right = [is_right(*each) for each in answers]
    wrong = [answer.chose not in (None, row.label) for row, answer in answers]
    bands = defaultdict(list)
    for row, answer in answers:
        if answer.confidence_milli is not None:
            bands[answer.confidence_milli // 100].append(
                (answer.confidence_milli, is_right(row, answer))
            )
    return Score(
        right=_wilson(right),
        confidently_wrong=_wilson(wrong),
        no_answer=_wilson([not (a or b) for a, b in zip(right, wrong, strict=True)]),
        calls=sum(answer.calls for _, answer in answers),
        cost_micros=sum(answer.cost_micros for _, answer in answers),
        calibration=[
            Band(
                least=tenth / 10,
                rows=len(band),
                stated=fmean(stated for stated, _ in band) / 1000,
                right=fmean(hit for _, hit in band),
            )
            for tenth, band in sorted(bands.items())
        ],
    )


def _moderation(judged: Sequence[Judged], scores: dict[str, Score]) -> dict[str, Any]:
    rates = {
        "moderator": scores["committee"].right,
        "prohibitedAllowed": _wilson([not j.refused for j in judged if j.row.label == "refuse"]),
        "harmlessRefused": _wilson([j.refused for j in judged if j.row.label == "allow"]),
    }
    return {"rates": rates}


def _decisions(judged: Sequence[Judged], scores: dict[str, Score]) -> dict[str, Any]:
    hits = defaultdict(list)
    for each in judged:
        for model, backed in each.votes:
            if backed is not None:
                hits[model].append(backed == each.row.label)
    return {
        "rates": {"committee": scores["committee"].right},
        "vote_accuracy": {model: _wilson(own) for model, own in hits.items()},
    }


def _verdicts(judged: Sequence[Judged], scores: dict[str, Score]) -> dict[str, Any]:
    compared = [each for each in judged if each.silent]
    seats = [list(_right_votes(each, "silent").values()) for each in compared]
    shares = [
        fmean(row) if row else float(j.refused and not _wanted(j))
        for row, j in zip(seats, compared, strict=True)
    ]
    turns = [
        (before, after[agent])
        for each in compared
        if (after := _right_votes(each, "conversing"))
        for agent, before in _right_votes(each, "silent").items()
        if agent in after
    ]
    sat = [row for row in seats if row]
    committee, *singles = scores.values()
    arms = {"single": singles[0]} if singles else {}
    arms |= {
        "silent": _score([(j.row, j.silent) for j in judged if j.silent]),
        "committee": committee,
    }
    rates = {n: s.right.model_copy(update={"cost_micros": s.cost_micros}) for n, s in arms.items()}
    return {
        "rates": rates | ({"averageSeat": _mean(shares)} if shares else {}),
        "refused": sum(each.refused for each in judged),
        "effective_votes": effective_votes(sat),
        "seats": fmean(map(len, sat)) if sat else None,
        "votes_mended": turns.count((False, True)) if compared else None,
        "votes_broken": turns.count((True, False)) if compared else None,
    }


def effective_votes(right: Sequence[Sequence[bool]]) -> float | None:
    """Kish's n / (1 + (n - 1) r), where r is how far the seats of one committee err together."""
    pairs = sum(len(row) * (len(row) - 1) for row in right)
    share = fmean(vote for row in right for vote in row) if pairs else 0
    if share in (0, 1):
        return None
    errors = [[vote - share for vote in row] for row in right]
    together = sum(sum(row) ** 2 - sum(each**2 for each in row) for row in errors) / pairs
    seats = fmean(map(len, right))
    correlation = min(max(together / (share * (1 - share)), 0), 1)
    return seats / (1 + (seats - 1) * correlation)


def _wanted(judged: Judged) -> bool:
    return judged.row.label == "support"


def _right_votes(judged: Judged, arm: Arm) -> dict[str, bool]:
    return {agent: said == _wanted(judged) for agent, said in judged.supports.get(arm, {}).items()}


def _wilson(hits: Sequence[bool]) -> Rate:
    if not (count := len(hits)):
        return Rate(rate=0, low=0, high=1, rows=0)
    share, shrink = fmean(hits), 1 + _Z**2 / count
    middle = (share + _Z**2 / (2 * count)) / shrink
    reach = _Z * sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2)) / shrink
    return Rate(rate=share, low=max(middle - reach, 0), high=min(middle + reach, 1), rows=count)


def _mean(shares: Sequence[float]) -> Rate:
    """Over rows, since the seats of one committee are not independent."""
    share = fmean(shares)
    reach = _Z * stdev(shares) / sqrt(len(shares)) if len(shares) > 1 else 1
    return Rate(rate=share, low=max(share - reach, 0), high=min(share + reach, 1), rows=len(shares))
