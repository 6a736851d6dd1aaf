"""What each hook is shown in a tick, and what of a runner's answer may be believed."""

import json

from pydantic import ValidationError
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.hooks import (
    HOOK_MEMORY_MAX_BYTES,
    HookJob,
    HookResult,
)
from contract.steps import Allocation
from mind.agenda import TickInputs
from mind.world_state import WorldState
from substrate.db.blobs import put_blob, read_blob


async def prepare_hook(
    connection: AsyncConnection, world: WorldState, inputs: TickInputs, natural: Allocation
) -> HookJob:
    view = json.dumps(world.hook_view(inputs, natural)).encode()
    return HookJob(
        source=inputs.roster[natural.agent].hook,
        view=await put_blob(connection, view, keep=False),
        memory=world.state.characters[natural.agent].memory,
    )


async def validated_result(
    connection: AsyncConnection, natural: Allocation, said: str
) -> HookResult | None:
    """A sound runner never breaks these bounds, so one that does is no fault of the agent's."""
    try:
        result = HookResult.model_validate_json(said)
    except ValidationError:
        return None
    if result.fault:
        return HookResult(fault=result.fault)
    if len(result.moves_milli) != len(natural.places):
        return None
    if result.memory:
        memory = await read_blob(connection, result.memory)
        if memory is None or len(memory) > HOOK_MEMORY_MAX_BYTES:
            return None
        await put_blob(connection, memory, keep=True)
    return result
