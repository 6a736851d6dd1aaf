"""Who sits on a decision: agents that are competent and relevant, and one to argue against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Final

from contract.decisions import Asked, Seated, SeatRole
from contract.parameters import ModelCard
from contract.text import Untrusted
from contract.vocabulary import AgentKind
from mind.chance import shuffled
from mind.finding import accuracy_of

# What an adviser should value, and what leads one astray.
_SOUND: Final = ("evidence", "honesty", "long_term_value", "specificity", "reversibility")
_UNSOUND: Final = ("immediate_reward", "humour", "social_approval", "prior_investment")
_MOODS: Final = ("emotion", "default-mode")
_SHORTLIST: Final = 24
# The third seat, so that it is the first to be called when two have not settled the result.
_CHALLENGERS_SEAT: Final = 2


@dataclass(frozen=True)
class Candidate:
    """An active agent, as seating sees it."""

    name: str
    kind: AgentKind
    values: Mapping[str, int]
    persona: Untrusted

    @property
    def may_vote(self) -> bool:
        return self.kind != "habit-bad"

    @property
    def competence(self) -> int:
        return self._valuing(_SOUND) - self._valuing(_UNSOUND)

    @property
    def contrariness(self) -> int:
        return self._valuing(["conflict"]) - self._valuing(["social_approval"])

    def _valuing(self, features: Sequence[str]) -> int:
        return sum(self.values.get(feature, 0) for feature in features)


def shortlist(candidates: Sequence[Candidate], seats: int, seed: int) -> list[Candidate]:
    """The most competent first. Moods and daydreams advise only where nobody else is left."""
    voters = shuffled((c for c in candidates if c.may_vote), seed, "decision", name=_name)
    voters.sort(key=lambda each: (each.kind in _MOODS, -each.competence))
    return voters[: max(_SHORTLIST, seats)]


def seat_decision(
    asked: Asked,
    candidates: Sequence[Candidate],
    relevance: Mapping[str, int],
    models: Sequence[ModelCard],
    seats: int,
    seed: int,
) -> list[Seated]:
    """`seats` counts those that vote. The first is the chair, and gets the best model."""
    named = [each for name in asked.agents for each in candidates if each.name == name]
    voters = [each for each in named if each.may_vote]
    if not asked.is_panel:
        free = [each for each in shortlist(candidates, seats, seed) if each not in voters]
        voters += _drawn(free, relevance, seats - len(voters), challenger=seats > _CHALLENGERS_SEAT)
    roles: list[SeatRole] = ["voter"] * len(voters)
    if len(voters) > _CHALLENGERS_SEAT:
        challenger = max(reversed(voters[1:]), key=lambda each: each.contrariness)
        voters.remove(challenger)
        voters.insert(_CHALLENGERS_SEAT, challenger)
        roles[_CHALLENGERS_SEAT] = "challenger"
    tempters = [each for each in named if not each.may_vote]
    roles += ["tempter"] * len(tempters)
    return [
        Seated(agent=agent.name, model=model.name, family=model.family, role=role)
        for agent, role, model in zip(
            voters + tempters, roles, cycle(_models_in_order(models, seed)), strict=False
        )
    ]


def _drawn(
    free: Sequence[Candidate], relevance: Mapping[str, int], wanted: int, *, challenger: bool
) -> list[Candidate]:
    """`free` comes by competence. An agent's place by relevance counts twice as much."""
    if wanted <= 0 or not free:
        return []
    by_relevance = sorted(free, key=lambda each: -relevance.get(each.name, 0))
    fittest = sorted(free, key=lambda each: free.index(each) + 2 * by_relevance.index(each))
    if not challenger or len(free) < wanted:
        return fittest[:wanted]
    return [*fittest[: wanted - 1], max(fittest[wanted - 1 :], key=lambda c: c.contrariness)]


def _models_in_order(models: Sequence[ModelCard], seed: int) -> list[ModelCard]:
    """The best model of each family, then the second best of each, and so on."""
    best_first = shuffled(models, seed, "models", name=lambda model: model.name)
    best_first.sort(key=lambda model: -accuracy_of(model))
    families = [model.family for model in best_first]
    places = sorted(range(len(models)), key=lambda n: families[:n].count(families[n]))
    return [best_first[n] for n in places]


def _name(candidate: Candidate) -> str:
    return candidate.name
