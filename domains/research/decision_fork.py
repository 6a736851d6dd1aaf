"""One of the owner's decisions, made ready to be asked again with a change."""

from sqlalchemy.ext.asyncio import AsyncConnection

from contract.decisions import DecisionView, NewDecision
from contract.errors import Conflict, Forbidden, InvalidRequest
from contract.evidence import Document, NewDocument
from contract.research import Change, DecisionForkOrder
from contract.text import Untrusted
from contract.vocabulary import OWNER
from domains.decisions.context import read_context
from domains.decisions.queries import find_decision, read_decision
from domains.decisions.state import DecisionState


async def asked_again(
    connection: AsyncConnection, decision: str, change: Change
) -> tuple[DecisionView, DecisionForkOrder]:
    """It keeps its seats, its options and its seed, so that only the change differs."""
    row, was = (
        await find_decision(connection, decision),
        await read_decision(connection, decision, ""),
    )
    if row.asker != OWNER:
        raise Forbidden("A visitor paid for that decision to be private.", "Fork one of your own.")
    if not was.ranking:
        raise Conflict("That decision has no result to compare with.", "Fork one that has.")
    state, seated = DecisionState.of(row, ()), [seat.agent for seat in was.seats]
    if strangers := [name for name in change.removed if name not in seated]:
        raise InvalidRequest(
            f"{strangers[0][:50]!a} had no seat.", f"These had: {', '.join(seated)}."
        )
    if not (panel := [name for name in seated if name not in change.removed]):
        raise InvalidRequest("That leaves no seat.", "Remove fewer.")
    documents, earlier = await read_context(connection, row.id)
    for question in earlier.questions if earlier else ():
        documents.append(
            Document(name=Untrusted("an earlier question, which this one varies"), text=question)
        )
    again = NewDecision(
        question=was.question.unquoted,
        options=[each.unquoted for each in was.options] if len(was.options) > 1 else (),
        context=[NewDocument(**each.wire()) for each in documents],
        tools=state.asked.tools,
        local_only=state.asked.local_only,
        panel=panel,
        models=[change.model] if change.model else state.asked.models,
        seed=change.parameters.get("seed", state.convened.seed),
    )
    outside = [tool for tool in state.convened.tools if "." in tool.name]
    return was, DecisionForkOrder(
        decision=again, change=change, tools=outside, tool_uses=was.tool_uses
    )
