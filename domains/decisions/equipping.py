"""Decides which seats of a decision get tools and skills, within the room in their prompts."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.abilities import parse_skill, parse_tool
from contract.decisions import Seated
from contract.evidence import ToolSpec
from contract.parameters import ModelCard
from contract.text import Untrusted
from domains.evidence.excerpts import Reading, prompt_tokens
from domains.roster.tables import agents
from domains.world.tables import world
from substrate.db.texts import read_texts

TOOL_STEPS: Final = 3
FINDINGS_MAX_TOKENS: Final = 3000
_FINDINGS_LEAST_TOKENS: Final = 150
_RESEARCHERS: Final = 3


def _built_in(name: str, description: str, argument: str) -> ToolSpec:
    schema = {
        "type": "object",
        "properties": {argument: {"type": "string"}},
        "required": [argument],
    }
    return ToolSpec(
        name=name, description=Untrusted(description), parameters=Untrusted(json.dumps(schema))
    )


_SEARCH: Final = _built_in(
    "search", "Finds passages of the notes that you were not shown.", "query"
)
_ALWAYS: Final = (
    _built_in(
        "calculate", "Runs a few lines of Python, and gives the value of the last.", "python"
    ),
    _built_in("recall", "Finds this mind's past public verdicts on a subject.", "query"),
)


@dataclass(frozen=True)
class Abilities:
    """The tools and skills that the roster's agents name, and the tools of the owner's servers."""

    tools: Sequence[ToolSpec] = ()
    # By agent, each skill's text and its id.
    skills: Mapping[str, Mapping[str, Untrusted]] = field(default_factory=dict)
    absent: Sequence[str] = ()


@dataclass(frozen=True)
class Equipment:
    """What one committee is given of them, and by how much that can lengthen a prompt."""

    researchers: tuple[int, ...] = ()
    findings_tokens: int = 0
    tools: tuple[ToolSpec, ...] = ()
    skills: dict[str, tuple[str, ...]] = field(default_factory=dict)
    size_bytes: int = 0


async def read_abilities(connection: AsyncConnection) -> Abilities:
    naming = select(agents.c.name, agents.c.abilities).where(agents.c.abilities != [])
    named = (await connection.execute(naming.order_by(agents.c.name))).all()
    ids = await connection.scalar(select(world.c.framings)) or {}
    sources = await read_texts(connection, list(ids.values())) if named else {}
    tools, skills = [], defaultdict[str, dict[str, Untrusted]](dict)
    for key, text_id in sorted(ids.items()):
        kind, _, name = key.partition("/")
        if text_id not in sources or not (users := [agent for agent, keys in named if key in keys]):
            continue
        source = sources[text_id].text.unquoted
        if kind == "tools":
            tools.append(_described(_unworded(name, text_id, users), source))
        for agent in users if kind == "skills" else ():
            skills[agent][text_id] = parse_skill(source)
    return Abilities(tools, skills)


def usable(
    tools: Sequence[ToolSpec], sources: Mapping[str, Untrusted], agent: str
) -> list[ToolSpec]:
    """Those of a plan's tools that the agent has, and that have not been redacted since."""
    return [
        _described(tool, sources[tool.text_id].unquoted) if tool.text_id else tool
        for tool in tools
        if not tool.text_id or (agent in (tool.agents or ()) and tool.text_id in sources)
    ]


def _unworded(name: str, text_id: str, users: Sequence[str]) -> ToolSpec:
    """A plan stores one of the mind's tools like this, so that no copy outlives a redaction."""
    none = Untrusted("")
    return ToolSpec(name=name, description=none, parameters=none, text_id=text_id, agents=users)


def _described(spec: ToolSpec, source: str) -> ToolSpec:
    tool = parse_tool(source)
    words = {"description": tool.description, "parameters": Untrusted(json.dumps(tool.schema))}
    return spec.model_copy(update=words)


def equip(
    seats: Sequence[Seated],
    cards: Sequence[ModelCard],
    abilities: Abilities,
    reading: Reading,
    room_tokens: int,
    *,
    wanted: bool | None,
) -> Equipment:
    """A small model gets no skill, and no tool but the search."""
    able = [n for n, seat in enumerate(seats) if seat.role != "tempter" and not cards[n].is_small]
    names = [seats[n].agent for n in able]
    skills, skill_tokens = _skills_within(abilities, names, room_tokens // 2)
    skilled = Equipment(skills=skills, size_bytes=3 * skill_tokens)
    own = [t for t in abilities.tools if able and (t.agents is None or set(t.agents) & set(names))]
    tools = [*([] if reading.is_whole else [_SEARCH]), *(_ALWAYS if able else ()), *own]
    if wanted is False or not tools or not (wanted or reading.tokens or own):
        return skilled
    described = (part for t in tools if able for part in (t.description, t.parameters))
    tool_tokens = sum(map(prompt_tokens, described))
    findings_tokens = min(room_tokens - skill_tokens - tool_tokens, FINDINGS_MAX_TOKENS)
    if findings_tokens < _FINDINGS_LEAST_TOKENS:
        return skilled
    is_for_all = bool(wanted or reading.tokens or any(t.agents is None for t in own))
    return Equipment(
        researchers=_researchers(seats, able, own, is_for_all=is_for_all),
        findings_tokens=findings_tokens,
        tools=tuple(
            _unworded(t.name, t.text_id, t.agents or ()) if t.text_id else t for t in tools
        ),
        skills=skills,
        # No token holds more than three bytes.
        size_bytes=3 * (skill_tokens + tool_tokens + findings_tokens),
    )


def _skills_within(
    abilities: Abilities, agents: Sequence[str], room_tokens: int
) -> tuple[dict[str, tuple[str, ...]], int]:
    """The ids of each agent's skills if they fit together, and the most room that any takes."""
    sizes = {a: sum(map(prompt_tokens, its.values())) for a, its in abilities.skills.items()}
    fitting = {a: tokens for a, tokens in sizes.items() if a in agents and tokens <= room_tokens}
    return {a: tuple(abilities.skills[a]) for a in fitting}, max(fitting.values(), default=0)


def _researchers(
    seats: Sequence[Seated], able: Sequence[int], tools: Sequence[ToolSpec], *, is_for_all: bool
) -> tuple[int, ...]:
    """Seats whose agents name a tool come first. Of small models, only the first seat searches."""
    owners = [n for n in able if any(seats[n].agent in (t.agents or ()) for t in tools)]
    chosen = list(dict.fromkeys([*owners, *(able if is_for_all else ())]))
    return tuple(sorted(chosen[:_RESEARCHERS])) or (0,)
