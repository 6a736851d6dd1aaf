"""How strongly each agent reacts to each idea, and where it spends its attention."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from math import isqrt
from operator import attrgetter, itemgetter
from typing import Final

import numpy as np
from numpy.typing import NDArray

from contract.features import FEATURES
from contract.parameters import Norms, TriageRules
from contract.steps import Allocation
from contract.vocabulary import STANCE_MAX

MILLI: Final = 1000
# Keeps an assessor that hardly varies a feature from turning its noise into conviction.
MIN_SPREAD: Final = 25

_NO_VALUES: Final = dict.fromkeys(FEATURES, 0)

Integers = NDArray[np.int64]
# They are clipped to the scale of stances, so they fit.
Scores = NDArray[np.int16]


def deviations_milli(ideas: Sequence[tuple[Mapping[str, int], Norms]]) -> Integers:
    """One row per idea: how far each feature is from typical, in thousandths of a spread."""
    features = _matrix(features for features, _ in ideas)
    typical = _matrix(norms.typical for _, norms in ideas)
    spread = _matrix(norms.spread for _, norms in ideas)
    return _divide((features - typical) * MILLI, np.maximum(spread, MIN_SPREAD))


def weights_of(roster: Sequence[Mapping[str, int]]) -> Integers:
    return _matrix(_NO_VALUES | dict(values) for values in roster)


def natural_scores_milli(values: Mapping[str, int], deviations: Integers, gain: int) -> Scores:
    """One agent's, for each idea."""
    scores: Scores = roster_scores_milli(weights_of([values]), deviations, gain)[0]
    return scores


def roster_scores_milli(weights: Integers, deviations: Integers, gain: int) -> Scores:
    """A row for each agent, and a column for each idea."""
    squares = (weights * weights).sum(axis=1).tolist()
    lengths_milli = np.array([max(isqrt(each * MILLI**2), 1) for each in squares], np.int64)
    # Below 2**53, floats give the same products, sums and whole quotients as integers, far faster.
    # With `@`, BLAS would keep threads spinning on the other cores.
    scaled = (weights * (gain * MILLI)).astype(np.float64)
    scores = np.einsum("af,fi->ai", scaled, deviations.T.astype(np.float64, order="C"))
    scores /= lengths_milli[:, None]
    np.clip(scores, -STANCE_MAX * MILLI, STANCE_MAX * MILLI, out=scores)
    whole: Scores = scores.astype(np.int16)
    return whole


def activation(
    values: Mapping[str, Mapping[str, int]], features: Mapping[str, int], norms: Norms, gain: int
) -> dict[str, int]:
    """How strongly each agent reacts to one idea, either way, in whole points."""
    weights = weights_of(list(values.values()))
    idea = deviations_milli([(features, norms)])
    scores = roster_scores_milli(weights, idea, gain)[:, 0].tolist()
    return {name: round(abs(score) / MILLI) for name, score in zip(values, scores, strict=True)}


def likeness_milli(one: Mapping[str, int], other: Mapping[str, int]) -> int:
    """The cosine between two agents' values."""
    a, b = weights_of([one, other])
    return int(a @ b) * MILLI**2 // max(isqrt(int(a @ a) * int(b @ b) * MILLI**2), 1)


def allocate(agent: str, scores_milli: Scores, rules: TriageRules) -> Allocation:
    """Spends every point on the strongest reactions. Ties go to the older idea."""
    return allocate_all([agent], scores_milli[None], rules)[agent]


def allocate_all(
    agents: Iterable[str], scores_milli: Scores, rules: TriageRules
) -> dict[str, Allocation]:
    """`allocate` for each row at once. It shares the points out exactly as `spend` does."""
    places = _strongest_places(scores_milli, rules.reactions)
    scores = np.take_along_axis(scores_milli, places, axis=1).astype(np.int64)
    points = np.sign(scores) * _apportion_rows(rules.points, np.abs(scores))
    # Scores of zero come last, and are no reaction.
    counts = np.count_nonzero(scores, axis=1)
    rows = zip(agents, places.tolist(), points.tolist(), counts.tolist(), strict=True)
    return {
        agent: Allocation(agent=agent, places=where[:count], points=spent[:count])
        for agent, where, spent, count in rows
    }


def spend(agent: str, scores_milli: Mapping[int, int], rules: TriageRules) -> Allocation:
    """`scores_milli` is by place in the pool."""
    scores = {place: score for place, score in scores_milli.items() if score}
    shares = apportion(rules.points, [abs(score) for score in scores.values()])
    points = [n if score > 0 else -n for n, score in zip(shares, scores.values(), strict=True)]
    return Allocation(agent=agent, places=tuple(scores), points=tuple(points))


def apportion(total: int, claims: Sequence[int]) -> list[int]:
    """Shares in proportion that sum to `total`, by largest remainder; earlier claims win ties."""
    claimed = sum(claims)
    if not claimed:
        return [0] * len(claims)
    shares = [total * claim // claimed for claim in claims]
    by_remainder = sorted(range(len(claims)), key=lambda i: -(total * claims[i] % claimed))
    for index in by_remainder[: total - sum(shares)]:
        shares[index] += 1
    return shares


def sway_milli(standing: int, par: int) -> int:
    """How much an agent counts: between half and double."""
    return min(max(standing * MILLI // par, MILLI // 2), 2 * MILLI)


def salience(
    allocations: Iterable[Allocation], standing: Mapping[str, int], *, ideas: int, par: int
) -> list[int]:
    """Each idea's points, in thousandths, weighted by each agent's sway."""
    totals = [0] * ideas
    for allocation in allocations:
        weight = sway_milli(standing[allocation.agent], par)
        for place, points in zip(allocation.places, allocation.points, strict=True):
            totals[place] += abs(points) * weight
    return totals


def triage_digest(allocations: Iterable[Allocation]) -> str:
    lines: list[str] = []
    for allocation in sorted(allocations, key=attrgetter("agent")):
        spent = [0] * 2 * len(allocation.places)
        spent[::2], spent[1::2] = allocation.places, allocation.points
        lines += allocation.agent, " %d:%d" * len(allocation.places) % tuple(spent), "\n"
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def estimate_norms(assessments: Sequence[Mapping[str, int]]) -> Norms:
    features = _matrix(assessments)
    typical = features.sum(axis=0) // len(assessments)
    variance = ((features - typical) ** 2).sum(axis=0) // len(assessments)
    return Norms(
        typical=dict(zip(FEATURES, typical.tolist(), strict=True)),
        spread=dict(zip(FEATURES, map(isqrt, variance.tolist()), strict=True)),
    )


def _strongest_places(scores_milli: Scores, most: int) -> Integers:
    """For each row, the strongest first, and of equals the earliest."""
    strengths = np.abs(scores_milli.T)
    ideas, agents = strengths.shape
    if not (most := min(most, ideas)):
        return np.empty((agents, 0), np.int64)
    # Each of `most` stretches of the pool has an idea as strong as this, so no weaker one counts.
    least = np.min([part.max(axis=0) for part in np.array_split(strengths, most)], axis=0)
    near = np.flatnonzero(strengths >= least)
    places, rows = np.divmod(near, agents)
    # One number orders them by row, then strength, then place.
    scale = STANCE_MAX * MILLI + 1
    ranks = np.sort((rows * scale + scale - 1 - strengths.ravel()[near]) * ideas + places)
    starts = np.searchsorted(ranks, np.arange(agents) * scale * ideas)
    strongest: Integers = ranks[starts[:, None] + np.arange(most)] % ideas
    return strongest


def _apportion_rows(total: int, claims: Integers) -> Integers:
    claimed = claims.sum(axis=1, keepdims=True)
    shares, remainders = np.divmod(total * claims, np.maximum(claimed, 1))
    left = np.where(claimed, total - shares.sum(axis=1, keepdims=True), 0)
    turns = np.argsort(-remainders, axis=1, kind="stable").argsort(axis=1)
    whole: Integers = shares + (turns < left)
    return whole


def _matrix(rows: Iterable[Mapping[str, int]]) -> Integers:
    numbers = chain.from_iterable(map(itemgetter(*FEATURES), rows))
    return np.fromiter(numbers, np.int64).reshape(-1, len(FEATURES))


def _divide(dividend: Integers, divisor: Integers | int) -> Integers:
    # Toward zero: flooring would tilt every score against.
    size = np.abs(dividend) // divisor
    return np.where(dividend < 0, -size, size)
