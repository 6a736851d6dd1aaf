"""What a decision's seats have found with their tools, and what they have quoted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final

from sqlalchemy.ext.asyncio import AsyncConnection

from contract.evidence import Document, Evidence, ToolUse
from contract.text import Untrusted, shortened
from contract.vocabulary import RECALLED_MAX_CHARS
from contract.wording import thought_wording
from domains.decisions.state import DecisionState
from domains.evidence.excerpts import prompt_tokens
from domains.thoughts.memory import read_remembered
from mind.brief import Brief, Remembered
from mind.citations import cite, is_quotable, locate
from substrate.llm.replies import Quotation

NOTHING_FOUND: Final = "Nothing was found."


@dataclass(frozen=True)
class Findings:
    """Each use of a tool with its seat: all first steps, then all second steps, and so on."""

    uses: Sequence[tuple[int, ToolUse]] = ()
    # The recalled thoughts that they quote, with which a prompt is erased.
    text_ids: Sequence[str] = ()

    def fitted(self, room_tokens: int, seat: int | None = None) -> list[ToolUse]:
        """One seat's own, or everybody's that worked. Each gets an equal share of the room."""
        pooled = {_finding(use): use for _, use in reversed(self.uses) if not use.failed}
        uses = [
            use
            for n, use in self.uses
            if n == seat or (seat is None and pooled.get(_finding(use)) is use)
        ]
        fitted = []
        for done, use in enumerate(sorted(uses, key=lambda use: len(use.result.unquoted))):
            fitted.append((use, _within(use, room_tokens // (len(uses) - done))))
            room_tokens -= _tokens(fitted[-1][1])
        cut = {id(use): shorter for use, shorter in fitted}
        return [cut[id(use)] for use in uses if cut[id(use)].result]


def _finding(use: ToolUse) -> tuple[object, ...]:
    """A passage is the same however it was found. "True" means nothing without its question."""
    asked = None if use.tool in ("search", "recall") else use.arguments
    return use.tool, asked, use.result


def _within(use: ToolUse, tokens: int) -> ToolUse:
    use = use.model_copy(
        update={"arguments": shortened(use.arguments, max(min(300, tokens // 3), 2))}
    )
    while use.result and _tokens(use) > tokens:
        length = len(use.result.unquoted) * 4 // 5
        use = use.model_copy(
            update={"result": shortened(use.result, length) if length > 8 else Untrusted("")}
        )
    return use


def _tokens(use: ToolUse) -> int:
    return prompt_tokens(use.arguments) + prompt_tokens(use.result) + len(use.agent + use.tool)


async def read_findings(connection: AsyncConnection, state: DecisionState) -> Findings:
    """Of a recall only ids are stored, so that a thought's redaction reaches it too."""
    uses, text_ids = [], list[str]()
    for act in state.of_step("research"):
        if "tool" not in (said := dict(act.act or {})):
            continue
        if "recalled" in said:
            known = await read_remembered(connection, said.pop("recalled"))
            text_ids += [each.text_id for each in known]
            said["result"] = "\n".join(map(_recalled, known)) or NOTHING_FOUND
        uses.append((act.seat, ToolUse(agent=state.convened.seats[act.seat].agent, **said)))
    return Findings(uses, text_ids)


def _recalled(known: Remembered) -> str:
    verdict = thought_wording.verdict(known.verdict) if known.verdict else ""
    return f"{shortened(known.text, RECALLED_MAX_CHARS).unquoted}: {verdict}"


def check_quotations(
    quotations: Sequence[Quotation],
    brief: Brief,
    documents: Sequence[Document],
    state: DecisionState,
) -> tuple[list[dict[str, Any]], int]:
    """Those that are in the documents, ready to store, and how many were invented."""
    read = [
        (number, extent)
        for number, use in enumerate(state.convened.context)
        for extent in (use.extents if use.extents is not None else [(0, use.characters_read)])
    ]
    # What it was told in other ways is no evidence from the files, but was not made up either.
    told = [
        *(brief.subject, *brief.earlier, *brief.options),
        *(each.text for each in brief.heard),
        *(each.text for each in brief.documents),
        *(each.result for each in brief.findings),
    ]
    cited, invented = [], 0
    for each in filter(lambda each: is_quotable(each.text), quotations):
        if found := cite(each.text, documents, read):
            cited.append(found.wire() | {"option": each.option.unquoted, "side": each.side})
        else:
            invented += not any(locate(each.text, text) for text in told)
    return cited, invented


def evidence_of(state: DecisionState) -> list[Evidence]:
    """Seats that quote one passage alike share an entry, and the most quoted come first."""
    found: list[Evidence] = []
    for act in state.of_step("cite"):
        agent = state.convened.seats[act.seat].agent
        for each in (Evidence(**said, agents=(agent,)) for said in act.act.get("citations", ())):
            same = next((n for n, other in enumerate(found) if _overlap(each, other)), None)
            if same is None:
                found.append(each)
            elif agent not in found[same].agents:
                found[same] = found[same].model_copy(
                    update={"agents": (*found[same].agents, agent)}
                )
    return sorted(found, key=lambda each: (-len(each.agents), each.document, each.extent))


def _overlap(one: Evidence, other: Evidence) -> bool:
    alike = (one.document, one.option, one.side) == (other.document, other.option, other.side)
    return alike and one.extent[0] < other.extent[1] and other.extent[0] < one.extent[1]
