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
from mind.promotion import PooledIdea, overflow, promote
from mind.roster import Member
from mind.seating import seat

STRONGEST_REACTIONS_KEPT: Final = 10


@dataclass(frozen=True)
class TickInputs:
    opened: TickOpened
    parameters: Parameters
    roster: Mapping[str, Member]
    pool: Sequence[PooledIdea]
    deviations_milli: triage.Integers
    promotions_so_far: int
    last_served: Mapping[str, int]

    @cached_property
    def scores_milli(self) -> dict[str, triage.Scores]:
        """Each agent's natural scores, by place in the pool."""
        weights = triage.weights_of([member.values for member in self.roster.values()])
        rows = triage.roster_scores_milli(
            weights, self.deviations_milli, self.parameters.triage.gain
        )
        return dict(zip(self.roster, rows, strict=True))


@dataclass(frozen=True)
class Agenda:
    """What a tick's triage led to: its committees, and the ideas that expired."""

    triaged: TickTriaged
    seated: list[CommitteeSeated]
    expired: list[IdeaExpired]


def attend(inputs: TickInputs, agent: str) -> Allocation:
    return triage.allocate(agent, inputs.scores_milli[agent], inputs.parameters.triage)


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
    gone = [place for place, idea in enumerate(inputs.pool) if idea.thought in withdrawn]
    salience = triage.salience(
        allocations,
        {name: member.standing for name, member in inputs.roster.items()},
        ideas=len(inputs.pool),
        par=parameters.standing.initial,
    )
    promoted = promote(
        inputs.pool,
        salience,
        tick=tick,
        count=min(inputs.opened.promotions, len(inputs.roster) // inputs.opened.seats),
        promotions_so_far=inputs.promotions_so_far,
        last_served=inputs.last_served,
        rules=parameters.pool,
        gone=gone,
    )
    seated: list[CommitteeSeated] = []
    for place in promoted:
        seated.append(_convene(inputs, place, salience[place], moved, seated))
    triaged = TickTriaged(
        tick=tick,
        agents=len(allocations),
        ideas=len(inputs.pool),
        digest=triage.triage_digest(allocations),
        hooks=dict(hooks),
    )
    paid = {place for place, idea in enumerate(inputs.pool) if idea.hastened is not None}
    expired = [
        IdeaExpired(tick=tick, thought=inputs.pool[place].thought, reason="pool_full")
        for place in overflow(salience, promoted + gone, parameters.pool, paid)
    ]
    return Agenda(triaged, seated, expired)


def _moved_scores(inputs: TickInputs, natural: Allocation, hook: HookResult) -> dict[int, int]:
    scores = inputs.scores_milli[natural.agent][list(natural.places)]
    most = STANCE_MAX * triage.MILLI
    return {
        place: min(max(int(score) + move, -most), most)
        for place, score, move in zip(natural.places, scores, hook.moves_milli, strict=True)
    }


def _convene(
    inputs: TickInputs,
    place: int,
    salience: int,
    moved: Mapping[str, Mapping[int, int]],
    earlier: Sequence[CommitteeSeated],
) -> CommitteeSeated:
    parameters = inputs.parameters
    scores = {
        name: moved.get(name, {}).get(place, int(natural[place]))
        for name, natural in inputs.scores_milli.items()
    }
    busy = {taken.agent for committee in earlier for taken in committee.seats}
    model_of = {
        agent: model for model, names in inputs.opened.assignment.items() for agent in names
    }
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
    strongest = sorted(scores, key=lambda name: (-abs(scores[name]), name))
    return Attention(
        agents=len(scores),
        drawn=sum(score > 0 for score in scores.values()),
        repelled=sum(score < 0 for score in scores.values()),
        salience=salience,
        strongest=tuple(
            Reaction(agent=name, score_milli=scores[name])
            for name in strongest[:STRONGEST_REACTIONS_KEPT]
        ),
    )


def ideas_as_seen(inputs: TickInputs, natural: Allocation) -> list[dict[str, Any]]:
    """What an agent's hook is shown."""
    scores = inputs.scores_milli[natural.agent]
    return [
        idea_as_seen(inputs.pool[place].number, int(scores[place]), inputs.pool[place].features)
        for place in natural.places
    ]
