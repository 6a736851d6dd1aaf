"""A tick's course from its fixed inputs: the same inputs always give the same committees."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final

from contract.events import (
    Attention,
    CommitteeSeated,
    IdeaExpired,
    Reaction,
    SeatTaken,
    TickOpened,
    TickTriaged,
)
from contract.hooks import HookResult, idea_as_seen
from contract.parameters import Parameters
from contract.steps import Allocation
from contract.vocabulary import STANCE_MAX
from mind import triage
from mind.pool import UNPAID, PoolColumns, PooledIdea
from mind.promotion import overflow, promote
from mind.roster import Member
from mind.seating import seat

STRONGEST_REACTIONS_KEPT: Final = 10


@dataclass(frozen=True)
class TickInputs:
    opened: TickOpened
    parameters: Parameters
    roster: Mapping[str, Member]
    columns: PoolColumns
    # Natural scores: a row for each of the roster, and a column for each place in the pool.
    scores_milli: triage.Scores
    promotions_so_far: int
    last_served: Mapping[str, int]

    @property
    def pool(self) -> Sequence[PooledIdea]:
        return self.columns.ideas

    @cached_property
    def natural(self) -> dict[str, Allocation]:
        """Where each agent's attention goes, before any hook."""
        return triage.allocate_all(self.roster, self.scores_milli, self.parameters.triage)

    def scores_of(self, natural: Allocation) -> list[int]:
        """An agent's scores for the ideas that it attends to."""
        row = self.scores_milli[self._rows[natural.agent]]
        scores: list[int] = row[list(natural.places)].tolist()
        return scores

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.roster)}


@dataclass(frozen=True)
class Agenda:
    """What a tick's triage led to: its committees, and the ideas that expired."""

    triaged: TickTriaged
    seated: list[CommitteeSeated]
    expired: list[IdeaExpired]


def draw_agenda(
    inputs: TickInputs,
    natural: Sequence[Allocation],
    hooks: Mapping[str, HookResult],
    withdrawn: Collection[str] = (),
) -> Agenda:
    """A sender may withdraw until the idea is seated, so that one input comes after the opening."""
    tick, parameters = inputs.opened.tick, inputs.parameters
    moved = {
        each.agent: _moved_scores(inputs, each, hooks[each.agent])
        for each in natural
        if each.agent in hooks and any(hooks[each.agent].moves_milli)
    }
    allocations = [
        triage.spend(each.agent, moved[each.agent], parameters.triage)
        if each.agent in moved
        else each
        for each in natural
    ]
    places = enumerate(inputs.pool) if withdrawn else ()
    gone = [place for place, idea in places if idea.thought in withdrawn]
    salience = triage.salience(
        allocations,
        {name: member.standing for name, member in inputs.roster.items()},
        ideas=len(inputs.pool),
        par=parameters.standing.initial,
    )
    promoted = promote(
        inputs.columns,
        salience,
        tick=tick,
        count=min(inputs.opened.promotions, len(inputs.roster) // inputs.opened.seats),
        promotions_so_far=inputs.promotions_so_far,
        last_served=inputs.last_served,
        rules=parameters.pool,
        gone=gone,
    )
    model_of = {
        agent: model for model, names in inputs.opened.assignment.items() for agent in names
    }
    seated: list[CommitteeSeated] = []
    for place in promoted:
        seated.append(_convene(inputs, place, salience[place], moved, model_of, seated))
    triaged = TickTriaged(
        tick=tick,
        agents=len(allocations),
        ideas=len(inputs.pool),
        digest=triage.triage_digest(allocations),
        hooks=dict(hooks),
    )
    paid = set((inputs.columns.hastened != UNPAID).nonzero()[0].tolist())
    expired = [
        IdeaExpired(tick=tick, thought=inputs.pool[place].thought, reason="pool_full")
        for place in overflow(salience, promoted + gone, parameters.pool, paid)
    ]
    return Agenda(triaged, seated, expired)


def _moved_scores(inputs: TickInputs, natural: Allocation, hook: HookResult) -> dict[int, int]:
    scores = inputs.scores_of(natural)
    most = STANCE_MAX * triage.MILLI
    return {
        place: min(max(score + move, -most), most)
        for place, score, move in zip(natural.places, scores, hook.moves_milli, strict=True)
    }


def _convene(
    inputs: TickInputs,
    place: int,
    salience: int,
    moved: Mapping[str, Mapping[int, int]],
    model_of: Mapping[str, str],
    earlier: Sequence[CommitteeSeated],
) -> CommitteeSeated:
    parameters = inputs.parameters
    scores = dict(zip(inputs.roster, inputs.scores_milli[:, place].tolist(), strict=True))
    scores |= {name: its[place] for name, its in moved.items() if place in its}
    busy = {taken.agent for committee in earlier for taken in committee.seats}
    family_of = {model.name: model.family for model in parameters.models}
    promotion = inputs.promotions_so_far + len(earlier) + 1
    agents = seat(
        {name: score for name, score in scores.items() if name not in busy},
        {agent: family_of[model] for agent, model in model_of.items()},
        seats=inputs.opened.seats,
        seed=parameters.seed,
        promotion=promotion,
    )
    return CommitteeSeated(
        tick=inputs.opened.tick,
        thought=inputs.pool[place].thought,
        promotion=promotion,
        attention=_attention(scores, salience),
        seats=tuple(SeatTaken(agent=a, model=model_of[a], score_milli=scores[a]) for a in agents),
        recalled=(),
    )


def _attention(scores: Mapping[str, int], salience: int) -> Attention:
    strongest = sorted([(-abs(score), name) for name, score in scores.items()])
    return Attention(
        agents=len(scores),
        drawn=sum(score > 0 for score in scores.values()),
        repelled=sum(score < 0 for score in scores.values()),
        salience=salience,
        strongest=tuple(
            Reaction(agent=name, score_milli=scores[name])
            for _, name in strongest[:STRONGEST_REACTIONS_KEPT]
        ),
    )


def ideas_as_seen(inputs: TickInputs, natural: Allocation) -> list[dict[str, Any]]:
    """What an agent's hook is shown."""
    return [
        idea_as_seen(inputs.pool[place].number, score, inputs.pool[place].features)
        for place, score in zip(natural.places, inputs.scores_of(natural), strict=True)
    ]
