"""The agent file's front matter, described for editors and for the reference."""

from typing import Any, Final, get_args

from contract import agent
from contract.features import CONTRACT_VERSION, FEATURE_MEANINGS
from contract.vocabulary import AgentKind

_LINE: Final = {"type": "string", "minLength": 1, "maxLength": agent.LINE_MAX_CHARS}
_WEIGHT: Final = {"type": "integer", "minimum": -agent.WEIGHT_MAX, "maximum": agent.WEIGHT_MAX}


def _names(what: str) -> dict[str, Any]:
    return {
        "description": f"Up to {agent.ABILITIES_MAX} {what} on a decision. Optional.",
        "type": ["array", "string"],
        "items": {"type": "string", "pattern": agent.NAME_PATTERN},
        "maxItems": agent.ABILITIES_MAX,
    }


FIELDS: Final[dict[str, dict[str, Any]]] = {
    "contract_version": {
        "description": f"The contract that it is written for: {CONTRACT_VERSION}.",
        "type": "integer",
        "minimum": 1,
        "maximum": CONTRACT_VERSION,
    },
    "name": {
        "description": f"Up to {agent.NAME_MAX_CHARS} letters, digits and hyphens.",
        "type": "string",
        "pattern": agent.NAME_PATTERN,
        "maxLength": agent.NAME_MAX_CHARS,
        "not": {"enum": sorted(agent.RESERVED_NAMES)},
    },
    "kind": {
        "description": f"One of {', '.join(get_args(AgentKind))}.",
        "enum": list(get_args(AgentKind)),
    },
    "description": {"description": f"One line of up to {agent.LINE_MAX_CHARS} characters."} | _LINE,
    "hue": {
        "description": f"0 to {agent.HUE_MAX}: the only part of its look that an agent chooses.",
        "type": "integer",
        "minimum": 0,
        "maximum": agent.HUE_MAX,
    },
    "values": {
        "description": f"Weights within ±{agent.WEIGHT_MAX} on features. Only proportions count.",
        "type": "object",
        "minProperties": 1,
        "additionalProperties": False,
        "properties": {
            name: {"description": means} | _WEIGHT for name, means in FEATURE_MEANINGS.items()
        },
    },
    "author": {"description": "Who wrote it. Optional."} | _LINE,
    "tools": _names("tools that it may call"),
    "skills": _names("skills that it follows"),
}

SCHEMA: Final = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "Human42 agent",
    "type": "object",
    "additionalProperties": False,
    "required": [name for name in FIELDS if name not in agent.OPTIONAL_FIELDS],
    "properties": FIELDS,
}
