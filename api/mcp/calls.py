"""What each tool does in the world, for the caller that the request's token stands for."""

import asyncio
import time
from contextlib import aclosing
from typing import Final

from mcp.types import CallToolResult

from api.caller import Caller
from api.mcp import tools
from api.mcp.server import Context, result_of
from contract.addresses import id_in
from contract.decisions import NewDecision
from contract.shape import Shape
from contract.views import NewThought
from domains.decisions.repeats import mark_collected
from domains.thoughts.intake import Submission

_LOOK_SECONDS: Final = 1
_STILL_OPEN: Final = "To wait for its result, pass this id to the `decision` tool."


async def call_tool(caller: Caller, context: Context, arguments: Shape) -> CallToolResult:
    """A client that hangs up cancels this, so whatever holds a transaction is shielded."""
    until = time.monotonic() + tools.WAIT_SECONDS
    match arguments:
        case tools.Ask():
            new = NewDecision(
                question=arguments.question,
                options=arguments.options,
                context=arguments.documents,
                follows=arguments.follows or None,
            )
            return await _wait_for(caller, context, await caller.ask(new), until)
        case tools.ReadDecision():
            return await _wait_for(caller, context, id_in(arguments.id), until)
        case NewThought():
            return result_of(await asyncio.shield(caller.think(Submission.of(arguments))))
        case tools.Recall():
            recalling = caller.world.memory.recall(arguments.query, arguments.limit)
            return result_of(await asyncio.shield(recalling))
    raise TypeError("no tool takes these arguments")


async def _wait_for(
    caller: Caller, context: Context, decision: str, until: float
) -> CallToolResult:
    told: list[str] = []
    async with aclosing(caller.follow(decision, _LOOK_SECONDS, until)) as looks:
        async for look in looks:
            if look.view.closed_at is None and [look.standing] != told[-1:]:
                told.append(look.standing)
                # No total is given, since a committee may stop early.
                await context.session.report_progress(len(told), message=look.standing)
    if look.view.closed_at is None:
        advised = {"message": f"{look.standing} {_STILL_OPEN}"}
        return result_of(look.answer.model_copy(update=advised))
    # A client may have given up without hanging up, and cannot mark its retry. So a result goes on
    # answering the same request, and only a failure makes way for a new decision.
    if failed := look.view.status == "failed":
        await asyncio.shield(_collect(caller, decision))
    return result_of(look.answer, failed=failed)


async def _collect(caller: Caller, decision: str) -> None:
    async with caller.database.transaction() as connection:
        await mark_collected(connection, decision, caller.asker)
