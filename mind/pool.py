"""The ideas that wait for a committee. Few change between ticks, so a tick redoes only those."""

import sys
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Final

import numpy as np

from contract.parameters import Norms
from mind import triage

Assessment = tuple[Mapping[str, int], Norms]

UNPAID: Final = -1


@dataclass(frozen=True)
class PooledIdea:
    thought: str
    sender: str
    daydream: bool
    eligible_tick: int
    # The place in the log at which it was sent, by which a hook knows it.
    number: int = 0
    features: Mapping[str, int] = field(default_factory=dict)
    # The place in the log at which someone paid to put it first.
    hastened: int | None = None


@dataclass(frozen=True)
class PoolColumns:
    """The pool at one moment, oldest first, with a column for each fact that promotion reads."""

    ideas: Sequence[PooledIdea]
    sender: Sequence[str]
    daydream: triage.Integers
    eligible_tick: triage.Integers
    hastened: triage.Integers
    departures: int


class Pool:
    """The waiting ideas, oldest first, with each agent's score for each of them."""

    def __init__(self, ideas: Iterable[PooledIdea] = ()) -> None:
        self._clock = count()
        self._arrivals: dict[str, int] = {}
        self._departures = 0
        self._ideas: list[PooledIdea] = []
        self._senders: list[str] = []
        self._facts = array("q"), array("q"), array("q")
        # Every agent's score, for each of the oldest ideas. The rest have yet to be scored.
        self._scores: list[bytes] = []
        self._scored_by: tuple[Sequence[Mapping[str, int]], int] = ([], 0)
        self._weights = triage.weights_of([])
        for idea in ideas:
            self.put(idea)

    def __contains__(self, thought: str) -> bool:
        return thought in self._arrivals

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrivals)

    def put(self, idea: PooledIdea) -> None:
        """One that is here already keeps its place and its scores."""
        place = self._place(idea.thought) if idea.thought in self else len(self._ideas)
        self._arrivals.setdefault(idea.thought, next(self._clock))
        here = slice(place, place + 1)
        # Interned, so that looking up a sender of many ideas compares no text.
        self._ideas[here], self._senders[here] = [idea], [sys.intern(idea.sender)]
        hastened = UNPAID if idea.hastened is None else idea.hastened
        facts = idea.daydream, idea.eligible_tick, hastened
        for column, fact in zip(self._facts, facts, strict=True):
            column[here] = array("q", [fact])

    def remove(self, thought: str) -> None:
        if thought in self:
            place = self._place(thought)
            for column in (self._ideas, self._senders, self._scores, *self._facts):
                del column[place : place + 1]
            del self._arrivals[thought]
            self._departures += 1

    def columns(self) -> PoolColumns:
        daydream, eligible_tick, hastened = map(np.array, self._facts)
        return PoolColumns(
            self._ideas[:], self._senders[:], daydream, eligible_tick, hastened, self._departures
        )

    def gone_since(self, earlier: PoolColumns) -> set[str]:
        if earlier.departures == self._departures:
            return set()
        return {idea.thought for idea in earlier.ideas} - self._arrivals.keys()

    def scores_milli(
        self,
        values: Sequence[Mapping[str, int]],
        gain: int,
        assessment: Callable[[str], Assessment],
    ) -> triage.Scores:
        """A row for each agent's values, and a column for each idea."""
        if (values, gain) != self._scored_by:
            self._scored_by, self._weights = (values, gain), triage.weights_of(values)
            self.forget_scores()
        if new := self._ideas[len(self._scores) :]:
            deviations = triage.deviations_milli([assessment(idea.thought) for idea in new])
            scored = triage.roster_scores_milli(self._weights, deviations, gain)
            self._scores += [column.tobytes() for column in scored.T]
        scores = np.frombuffer(b"".join(self._scores), np.int16)
        return scores.reshape(len(self._ideas), len(values)).T

    def forget_scores(self) -> None:
        """For when the norms change. A change of values or gain is noticed without it."""
        self._scores.clear()

    def _place(self, thought: str) -> int:
        arrivals = self._arrivals
        return bisect_left(self._ideas, arrivals[thought], key=lambda idea: arrivals[idea.thought])
