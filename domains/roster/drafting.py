"""Typed edits to a tree. Each changes few lines, so that two on one file can both be kept."""

import json
import re
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Final

from contract.agent import AgentFile
from contract.agent_file import InvalidAgentFile, parse_agent_file
from contract.errors import nearest
from contract.text import Untrusted, spelled_out
from domains.roster.checks import agents_in
from substrate.git.trees import Edits, Tree, edits_between

_WIDTH: Final = 118


class Impossible(Exception):
    """Its message goes back to the implementer."""


class Unmatched(Impossible):
    """The passage stays out of the message, which is public, since no moderator has read it."""

    def __init__(self, path: str, passage: str, count: int) -> None:
        super().__init__(f"A passage to replace occurs {count} times in {path}, and not once.")
        self.passage, self.count = Untrusted(passage), count


def agent_source(agent: AgentFile) -> str:
    fields = {
        "contract_version": agent.contract_version,
        "name": agent.name,
        "kind": agent.kind,
        "description": _scalar(agent.description),
        "hue": agent.hue,
    } | ({"author": _scalar(agent.author)} if agent.author else {})
    abilities = {"tools": agent.tools, "skills": agent.skills}
    fields |= {name: ", ".join(named) for name, named in abilities.items() if named}
    lines = [f"{name}: {value}" for name, value in fields.items()]
    weights = [f"  {name}: {weight}" for name, weight in agent.values.items()]
    return "\n".join(["---", *lines, "values:", *weights, "---", _wrapped(agent.persona)])


@dataclass
class Draft:
    """The roster's files while the implementer edits them."""

    base: Tree
    files: dict[str, bytes]

    @property
    def edits(self) -> Edits:
        return edits_between(self.base, self.files)

    def agent(self, name: str) -> AgentFile:
        if name not in (agents := agents_in(self.files)):
            raise Impossible(
                f"No agent is called {name[:50]!a}. Did you mean '{nearest(name, agents)}'?"
            )
        return agents[name]

    def path_of(self, name: str) -> str:
        wanted = self.agent(name).roster_path
        return next(path for path in self.files if path.lower() == wanted)

    def add(self, agent: AgentFile) -> None:
        if agent.name in agents_in(self.files):
            raise Impossible(f"There is already an agent called {agent.name}.")
        self.write(agent.roster_path, agent_source(agent))

    def retire(self, name: str) -> None:
        path = self.path_of(name)
        del self.files[path]
        self.files.pop(_hook_beside(path), None)

    def set_hook(self, name: str, source: str) -> None:
        self.write(_hook_beside(self.path_of(name)), source)

    def set_weights(self, name: str, weights: Mapping[str, int]) -> None:
        agent, source = self.agent(name), self._source(name)
        for feature, weight in weights.items():
            line = f"  {feature}: {weight}\n" if weight else ""
            source, found = re.subn(rf"(?m)^ +{feature}:.*\n", line, source, count=1)
            if not found:
                source = re.sub(r"(?m)^values:\n(?: .*\n)*", rf"\g<0>{line}", source, count=1)
        values = {n: weight for n, weight in (agent.values | dict(weights)).items() if weight}
        self._revise(agent.model_copy(update={"values": values}), source)

    def set_words(self, name: str, persona: Untrusted) -> None:
        head, fence, _ = self._source(name).partition("\n---\n")
        wanted = self.agent(name).model_copy(
            update={"persona": Untrusted(" ".join(persona.unquoted.split()))}
        )
        self._revise(wanted, head + fence + _wrapped(persona))

    def write(self, path: str, content: str) -> None:
        """Empty content deletes the file."""
        if content.strip():
            self.files[path] = f"{content.rstrip()}\n".encode(errors="replace")
        else:
            self.files.pop(path, None)

    def write_code(self, path: str, code: str) -> None:
        """Byte for byte. What a reader of the diff could not see is refused, and not removed."""
        if spelled_out(code) != code.replace("\r\n", "\n"):
            raise Impossible(f"{path} would hold an invisible character. Write it as an escape.")
        self.files[path] = code.encode()

    def replace_code(self, path: str, replacements: Sequence[tuple[str, str]]) -> None:
        """Makes all of them, in order, or none."""
        if path not in self.files:
            raise Impossible(f"There is no {path} in which to replace anything.")
        code = self.files[path].decode(errors="replace")
        for old, new in replacements:
            if (count := code.count(old)) != 1:
                raise Unmatched(path, old, count)
            code = code.replace(old, new)
        self.write_code(path, code)

    def _source(self, name: str) -> str:
        return self.files[self.path_of(name)].decode()

    def _revise(self, wanted: AgentFile, source: str) -> None:
        """A file that is laid out in some other way is written afresh."""
        with suppress(InvalidAgentFile):
            if parse_agent_file(source) == wanted.model_copy(update={"hook": None}):
                return self.write(self.path_of(wanted.name), source)
        self.write(self.path_of(wanted.name), agent_source(wanted))


def _hook_beside(path: str) -> str:
    return str(PurePosixPath(path).with_suffix(".py"))


def _scalar(text: Untrusted) -> str:
    line = " ".join(text.unquoted.split())
    return line if re.fullmatch(r"\w[\w ,.;'()-]*", line) else json.dumps(line, ensure_ascii=False)


def _wrapped(text: Untrusted) -> str:
    words = " ".join(text.unquoted.split())
    return textwrap.fill(words, _WIDTH, break_long_words=False, break_on_hyphens=False) + "\n"
