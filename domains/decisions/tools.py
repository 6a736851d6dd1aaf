"""The tools that a decision's seats may call, and the calling of one."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Final, Protocol

from contract.evidence import ToolSpec, ToolUse
from contract.text import Untrusted, cleaned, shortened
from domains.decisions.context import index_of
from domains.decisions.deliberation import OpenDecision
from domains.decisions.findings import NOTHING_FOUND
from domains.evidence.excerpts import best_within
from domains.roster.abilities import RESULT_MAX_CHARS, calculate, run_tool
from domains.thoughts.memory import MemoryIndex, first_remembered, verdicts_that_mention
from mind.passages import Passage
from substrate.db.database import Database
from substrate.encoder.embedder import Embedder
from substrate.integrations.mcp_tools import ToolFailed
from substrate.llm.replies import ToolCall
from substrate.runners.interpreter import Interpreter
from substrate.runners.runner import Outcome

_RECALLED_MAX: Final = 3
_RECALL_MILLI: Final = 350
_ARGUMENTS_MAX_CHARS: Final = 4000


class OutsideTools(Protocol):
    """The owner's MCP servers, or a record of what they once said."""

    async def offered(
        self, *, for_visitor: bool, local_only: bool
    ) -> tuple[list[ToolSpec], list[str]]: ...

    async def call(self, name: str, arguments: dict[str, Any]) -> str: ...


@dataclass(frozen=True)
class RecordedTools:
    """For a fork, which must reach no outside server. By default it offers nothing."""

    specs: Sequence[ToolSpec] = ()
    uses: Sequence[ToolUse] = ()

    async def offered(
        self, *, for_visitor: bool, local_only: bool
    ) -> tuple[list[ToolSpec], list[str]]:
        return list(self.specs), []

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        for use in self.uses:
            if use.tool == name and not use.failed and _parsed(use.arguments) == arguments:
                return use.result.unquoted
        raise ToolFailed("The tool cannot be reached with those arguments.")


@dataclass(frozen=True)
class Toolbox:
    database: Database
    embedder: Embedder
    outside: OutsideTools
    memory: MemoryIndex = field(default_factory=MemoryIndex)

    async def use(self, decision: OpenDecision, tool: ToolSpec, call: ToolCall) -> dict[str, Any]:
        """The act to record. Whatever goes wrong with the tool is only its result."""
        act: dict[str, Any] = {
            "tool": tool.name,
            "arguments": shortened(call.arguments, _ARGUMENTS_MAX_CHARS).unquoted,
        }
        try:
            if (arguments := _parsed(call.arguments)) is None:
                raise ToolFailed("Its arguments must be one short JSON object.")
            if tool.name == "recall":
                return act | {"recalled": await self._recall(_text_in(arguments, "query"))}
            said = await self._call(decision, tool, arguments)
        except ToolFailed as failure:
            said, act["failed"] = failure.args[0], True
        result = shortened(cleaned(said[: 2 * RESULT_MAX_CHARS]), RESULT_MAX_CHARS)
        return act | {"result": result.unquoted or NOTHING_FOUND}

    async def _call(self, decision: OpenDecision, tool: ToolSpec, arguments: dict[str, Any]) -> str:
        if tool.name == "search":
            return await self._search(decision, _text_in(arguments, "query"))
        if tool.name != "calculate" and not tool.text_id:
            return await self.outside.call(tool.name, arguments)
        async with Interpreter(processes=1) as interpreter:
            if tool.name == "calculate":
                ran = await calculate(interpreter, _text_in(arguments, "python"))
            elif source := decision.abilities.get(tool.text_id or ""):
                ran = await run_tool(interpreter, source.unquoted, arguments)
            else:
                ran = Outcome("That tool has been removed.", "error")
        if ran.fault:
            raise ToolFailed(ran.output)
        return ran.output

    async def _search(self, decision: OpenDecision, query: str) -> str:
        """Leaves out what the seats have been given already."""
        index = await index_of(self.database, self.embedder, decision.id, decision.documents)
        convened = decision.state.convened
        uses = convened.context

        def is_unread(passage: Passage) -> bool:
            extents = uses[passage.document].extents
            return extents is not None and not any(a <= passage.start < b for a, b in extents)

        unread = filter(is_unread, await index.search([query], self.embedder, matching=True))
        room_tokens = min(convened.findings_tokens * 2 // 3, RESULT_MAX_CHARS // 4)

        def told(passage: Passage) -> str:
            file = index.documents[passage.document]
            place, words = file.place_of(passage.start), " ".join(index.text_of(passage).split())
            return f"{file.name.unquoted}, {place.unquoted}: {words}"

        return "\n".join(map(told, best_within(index.documents, unread, room_tokens)[0]))

    async def _recall(self, query: str) -> list[str]:
        vector = await self.embedder.embed(Untrusted(query))
        async with self.database.autocommit() as connection:
            near = (
                {}
                if vector is None
                else await self.memory.nearest(connection, vector, _RECALL_MILLI)
            )
            worded = await verdicts_that_mention(connection, query[:200], _RECALLED_MAX)
            ids = list(dict.fromkeys([*near, *worded]))
            return [
                each.thought
                for each in await first_remembered(connection, ids, _RECALLED_MAX, decided=True)
            ]


def _parsed(arguments: Untrusted) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if len(arguments.unquoted) <= _ARGUMENTS_MAX_CHARS:
            given = json.loads(arguments.unquoted or "{}", strict=False)
            return given if isinstance(given, dict) else None
    return None


def _text_in(arguments: dict[str, Any], name: str) -> str:
    if not (isinstance(given := arguments.get(name), str) and (text := cleaned(given))):
        raise ToolFailed(f'It needs the argument "{name}", as a string.')
    return text.unquoted
