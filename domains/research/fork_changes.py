"""Applies a fork's change to a world's state, and refuses one that makes no sense there."""

from collections.abc import Mapping

from pydantic import ValidationError

from contract import events as e
from contract.chain import sha256_hex
from contract.errors import InvalidRequest, nearest
from contract.parameters import Parameters
from contract.research import Change
from contract.text import Untrusted
from mind.world_state import WorldState

# How the id of a persona that a fork wrote begins.
EDITED = "fork/"
_SECTIONS = ("triage", "pool", "committee", "standing", "roster")


def with_numbers(parameters: Parameters, numbers: Mapping[str, int]) -> Parameters:
    changed = parameters.model_dump(by_alias=False)
    known = ["seed", *(f"{section}.{key}" for section in _SECTIONS for key in changed[section])]
    for name, value in numbers.items():
        if name not in known:
            raise InvalidRequest(
                f"No parameter is called {name[:50]!a}.", f"Did you mean '{nearest(name, known)}'?"
            )
        section, _, key = name.rpartition(".")
        (changed[section] if section else changed)[key] = value
    try:
        return Parameters.model_validate(changed)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InvalidRequest(
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}.", "Set it within that."
        ) from None


def apply_change(
    change: Change, world_state: WorldState, texts: dict[str, Untrusted], blobs: dict[str, str]
) -> None:
    members = world_state.state.members
    world_state.apply(
        e.WorldConfigured(parameters=with_numbers(world_state.parameters, change.parameters))
    )
    for name in change.removed:
        if name not in members:
            raise InvalidRequest(
                f"No agent called {name[:50]!a} was on the roster then.",
                f"Did you mean '{nearest(name, members)}'?",
            )
        world_state.apply(e.AgentArchived(agent=name, reason="retired"))
    for agent in change.edited:
        words, hook = e.TextRef(id=f"{EDITED}{agent.name}", digest=""), None
        texts[words.id] = agent.persona
        if agent.hook:
            blobs[hook := sha256_hex(agent.hook.unquoted.encode())] = agent.hook.unquoted
        look = agent.model_dump(include={"kind", "hue", "values"})
        defined = look | {
            "agent": agent.name,
            "description": words,
            "persona": words,
            "hook": hook,
            "digest": "",
        }
        standing = world_state.parameters.standing.initial
        world_state.apply(
            e.AgentRevised(**defined)
            if agent.name in members
            else e.AgentAdmitted(**defined, standing=standing)
        )
    if (
        active := sum(member.active for member in members.values())
    ) < world_state.parameters.committee.seats:
        raise InvalidRequest(
            f"That leaves {active} agents, too few for a committee.", "Remove fewer, or seat fewer."
        )
