"""Reads one agent file, and names every fault in it by line."""

import re
from collections.abc import Callable
from typing import Any, Final, get_args

from contract import agent
from contract.agent import AgentFile
from contract.errors import nearest
from contract.features import CONTRACT_VERSION, FEATURES
from contract.front_matter import Entry, Malformed, split_front_matter
from contract.problem import Problem
from contract.soliciting import asks_for_money
from contract.text import Untrusted, cleaned
from contract.vocabulary import AgentKind

AGENT_FILE_MAX_BYTES: Final = 16_384
CANNOT_DECLARE: Final = "An agent cannot declare its"
_GIVEN_BY_SUBSTRATE: Final = frozenset({"size", "standing", "seat"})


class InvalidAgentFile(Exception):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__(f"{len(problems)} problems in an agent file")
        self.problems = sorted(problems, key=lambda problem: problem.line)


def parse_agent_file(source: str) -> AgentFile:
    try:
        document = split_front_matter(source)
    except Malformed as malformed:
        raise InvalidAgentFile([malformed.problem]) from None
    problems: list[Problem] = []

    def checked(read: Callable[[str, Entry], Any], name: str, entry: Entry) -> Any:
        try:
            return read(name, entry)
        except Malformed as malformed:
            problems.append(malformed.problem)

    fields = {
        name: checked(_READERS.get(name, _unknown_field), name, entry)
        for name, entry in document.fields.items()
    }
    if weights := fields.get("values"):
        read = {name: checked(_weight, name, entry) for name, entry in weights.items()}
        fields["values"] = {name: read[name] for name in FEATURES if read.get(name)}
        if all(weight == 0 for weight in read.values()):
            line = document.fields["values"].line
            problems.append(
                Problem(line=line, cause="Every weight is zero.", remedy="Give it some values.")
            )
    fields["persona"] = checked(_persona, "persona", Entry(document.body_line, document.body))
    problems += [
        Problem(line=document.first_line, cause=f"'{name}' is missing.", remedy="Add it.")
        for name in _READERS
        if name not in document.fields and name not in agent.OPTIONAL_FIELDS
    ]
    if problems:
        raise InvalidAgentFile(problems)
    return AgentFile(**fields)


def _scalar(name: str, entry: Entry) -> str:
    if not isinstance(entry.value, str) or not entry.value:
        raise Malformed(entry.line, f"'{name}' has no value.", "Write one on the same line.")
    return entry.value


def _integer(name: str, entry: Entry, low: int, high: int) -> int:
    typed = _scalar(name, entry)
    match = re.fullmatch(r"([+-]?\d{1,4})([.,]0)?", typed.replace("\N{MINUS SIGN}", "-"))
    if not match or not low <= int(match[1]) <= high:
        raise Malformed(
            entry.line, f"'{name}' is {typed[:20]!a}.", f"Use a whole number from {low} to {high}."
        )
    return int(match[1])


def _contract_version(name: str, entry: Entry) -> int:
    version = _integer(name, entry, 0, 9999)
    if not 1 <= version <= CONTRACT_VERSION:
        raise Malformed(
            entry.line,
            f"The file is written for contract version {version}.",
            f"This release reads version {CONTRACT_VERSION}.",
        )
    return version


def _name(field: str, entry: Entry) -> str:
    name = _scalar(field, entry).lower()
    if len(name) > agent.NAME_MAX_CHARS or not re.fullmatch(agent.NAME_PATTERN, name):
        raise Malformed(
            entry.line,
            f"{name[:50]!a} is not a valid name.",
            f"Use up to {agent.NAME_MAX_CHARS} letters, digits and hyphens, as in 'sunk-cost'.",
        )
    if name in agent.RESERVED_NAMES:
        raise Malformed(entry.line, f"The name '{name}' is reserved.", "Choose another.")
    return name


def _kind(field: str, entry: Entry) -> str:
    kind = re.sub(r"[\s_]+", "-", _scalar(field, entry).lower())
    if kind not in get_args(AgentKind):
        suggestion = nearest(kind, get_args(AgentKind))
        raise Malformed(entry.line, f"Unknown kind {kind[:50]!a}.", f"Did you mean '{suggestion}'?")
    return kind


def _prose(name: str, entry: Entry, limit_chars: int) -> Untrusted:
    text = cleaned(" ".join(_scalar(name, entry).split()))
    if not 0 < len(text.unquoted) <= limit_chars:
        raise Malformed(
            entry.line,
            f"The {name} has {len(text.unquoted):,} characters.",
            f"Keep it between 1 and {limit_chars:,}.",
        )
    if asks_for_money(text.unquoted):
        raise Malformed(entry.line, f"The {name} asks for money.", "No agent may. Leave that out.")
    return text


def _persona(name: str, entry: Entry) -> Untrusted:
    if not str(entry.value).strip():
        raise Malformed(entry.line, "The persona is missing.", "Write it below the front matter.")
    return _prose(name, entry, agent.PERSONA_MAX_CHARS)


def _values(name: str, entry: Entry) -> dict[str, Entry]:
    if isinstance(entry.value, str) or not entry.value:
        raise Malformed(
            entry.line,
            f"'{name}' lists no features.",
            "Put each on an indented line below it, as in `  safety_risk: -9`.",
        )
    return entry.value


def _weight(feature: str, entry: Entry) -> int:
    if feature not in FEATURES:
        suggestion = nearest(feature, FEATURES)
        raise Malformed(
            entry.line, f"Unknown feature {feature[:50]!a}.", f"Did you mean '{suggestion}'?"
        )
    return _integer(feature, entry, -agent.WEIGHT_MAX, agent.WEIGHT_MAX)


def _abilities(field: str, entry: Entry) -> tuple[str, ...] | None:
    typed = _scalar(field, entry).lower() if entry.value else ""
    names = tuple(dict.fromkeys(re.findall(r"[^\s,;]+", typed)))
    if len(names) > agent.ABILITIES_MAX or not all(
        re.fullmatch(agent.NAME_PATTERN, n) for n in names
    ):
        remedy = f"Give up to {agent.ABILITIES_MAX} names, as in `tools: total-cost, break-even`."
        raise Malformed(entry.line, f"'{field}' is not a list of names.", remedy)
    return names or None


def _unknown_field(name: str, entry: Entry) -> None:
    if name in FEATURES:
        raise Malformed(entry.line, f"'{name}' is a feature.", "Indent it under 'values'.")
    suggestion = nearest(name, _READERS)
    if name in _GIVEN_BY_SUBSTRATE:
        raise Malformed(
            entry.line,
            f"{CANNOT_DECLARE} {name}: the substrate gives it.",
            f"Remove the line (the nearest valid field is '{suggestion}').",
        )
    raise Malformed(entry.line, f"Unknown field {name[:50]!a}.", f"Did you mean '{suggestion}'?")


_READERS: Final[dict[str, Callable[[str, Entry], Any]]] = {
    "contract_version": _contract_version,
    "name": _name,
    "kind": _kind,
    "description": lambda name, entry: _prose(name, entry, agent.LINE_MAX_CHARS),
    "hue": lambda name, entry: _integer(name, entry, 0, agent.HUE_MAX),
    "values": _values,
    "tools": _abilities,
    "skills": _abilities,
    "author": lambda name, entry: (
        _prose(name, entry, agent.LINE_MAX_CHARS) if entry.value else None
    ),
}
