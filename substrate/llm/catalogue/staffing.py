"""Deals roles to the models on offer, so that as many as possible are staffed."""

from collections.abc import Sequence
from typing import Final

from contract.errors import NotFound, nearest
from contract.parameters import ModelCard
from contract.vocabulary import EMBEDDED_PROVIDER, ModelRole
from mind.lineage import CORE, SEPARATED
from substrate.settings.models import ENCODER_PROVIDER, Model
from substrate.settings.registry import lack_for

# Five voice the agents, and one each implements, reviews, judges and grades pictures.
FAMILIES_WANTED: Final = 9
# Grading pictures is rare work, and is not worth leaving the agents with fewer than three.
_FAMILIES_BEFORE_GRADER: Final = len(CORE) + 2
_OUR_OWN: Final = (EMBEDDED_PROVIDER, ENCODER_PROVIDER)
_INTAKE_MODELS: Final = 2


def named(wanted: Sequence[str], known: Sequence[str]) -> list[str]:
    for name in wanted:
        if name not in known:
            guess = f"Did you mean '{nearest(name, known)}'?" if known else "It lists none."
            raise NotFound(f"The catalogue has no usable model called {name[:100]!a}.", guess)
    return list(dict.fromkeys(wanted))


def staffed(offers: Sequence[Model], kept: Sequence[ModelCard], *, all_of: bool) -> list[Model]:
    """`offers` come strongest first. A family that has a role among the `kept` models keeps it."""
    if not all_of:
        best = {model.family: model for model in reversed(offers)}
        offers = [model for model in offers if best[model.family] is model][:FAMILIES_WANTED]
    role_of = {card.family: role for card in kept for role in card.roles if role in SEPARATED}
    # A model that is asked for its odds can only be an agent.
    role_of |= {m.family: "agent" for m in offers if "logprobs" in m.capabilities}
    free = [family for family in dict.fromkeys(m.family for m in offers) if family not in role_of]
    known: list[Model | ModelCard] = [*offers, *kept]
    voiced = any(role_of.get(each.family) == "agent" and _is_able(each) for each in known)
    wanting = [role for role in CORE[1:] if role not in role_of.values()]
    to_spare = len(free) > len(wanting) + (not voiced)
    families = len({m.family for m in known if m.provider not in _OUR_OWN})
    if to_spare and families > _FAMILIES_BEFORE_GRADER and "grader" not in role_of.values():
        for family in [m.family for m in offers if m.family in free and _can_grade(m)][-1:]:
            free.remove(family)
            role_of[family] = "grader"
    if free and not voiced:
        # With few families, the strongest goes where it is used most.
        role_of[free.pop(0 if len(free) <= len(CORE) else -1)] = "agent"
    for role in wanting:
        if free:
            role_of[free.pop(0)] = role
    readers = [m for m in offers if _is_able(m) and role_of.get(m.family, "agent") == "agent"]

    def roles(model: Model) -> tuple[ModelRole, ...]:
        own = role_of.get(model.family, "agent")
        return (own, "assessor", "moderator") if model in readers[:_INTAKE_MODELS] else (own,)

    return [model.model_copy(update={"roles": roles(model)}) for model in offers]


def _can_grade(model: Model) -> bool:
    return lack_for(model, "grader") is None


def _is_able(model: Model | ModelCard) -> bool:
    return "logprobs" not in model.capabilities
