"""Those who want a change, write it, review it and grade it share no model family."""

from collections.abc import Sequence
from typing import Final, get_args

from contract.parameters import ModelCard
from contract.vocabulary import ModelRole

# In the order in which they are staffed.
CORE: Final[tuple[ModelRole, ...]] = ("agent", "implementer", "reviewer", "judge")
# The render grader gets only a family that none of those asks for.
SEPARATED: Final[tuple[ModelRole, ...]] = (*CORE, "grader")


def separated(models: Sequence[ModelCard]) -> list[ModelCard]:
    """The models, with each family left in just one of those roles. Staffs all that it can."""
    willing = {
        role: [m.family for m in models if role in m.roles and not m.standby] for role in SEPARATED
    }
    role_of: dict[str, ModelRole] = {m.family: "agent" for m in models if m.standby}
    pinned = set(role_of)

    def staff(role: ModelRole, tried: set[str]) -> bool:
        for family in sorted(willing[role], key=role_of.__contains__):
            if family not in tried:
                tried.add(family)
                # A family that is taken is given up if its role can find another.
                if family not in role_of or staff(role_of[family], tried):
                    role_of[family] = role
                    return True
        return False

    for role in CORE:
        staff(role, set(pinned))
    for role in SEPARATED:
        role_of = dict.fromkeys(willing[role], role) | role_of
    return [
        model.model_copy(
            update={
                "roles": tuple(
                    r for r in model.roles if r not in SEPARATED or role_of[model.family] == r
                )
            }
        )
        for model in models
    ]


def permits(registry: Sequence[ModelCard], model: ModelCard, role: ModelRole) -> bool:
    """Whether one call keeps the lineage."""
    if role not in SEPARATED:
        return True
    held = {r for kin in registry if kin.family == model.family for r in kin.roles}
    return role in model.roles and held.intersection(SEPARATED) == {role}


def unstaffed(registry: Sequence[ModelCard]) -> tuple[ModelRole, ...]:
    staffed = {role for model in registry for role in model.roles}
    return tuple(role for role in get_args(ModelRole) if role not in staffed)
