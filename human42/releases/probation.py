"""What a new release does on probation: it starts the world closed and held, and examines it."""

from collections import Counter
from typing import Final

import httpx2

from contract.errors import Unavailable
from human42.stack.address import Address
from human42.stack.ports import LOOPBACK
from human42.stack.temporal import serves
from substrate.settings.schema import Settings
from workers.engine import WORKFLOWS
from workers.temporal import connect_to, make_replayer

_ROUTES: Final = ("/healthz", "/v1/status", "/")
_ANSWER_SECONDS: Final = 60
_LISTED_MAX: Final = 5000
_REPLAYED_OF_EACH_KIND: Final = 10


def closed(settings: Settings) -> Settings:
    """On ports that nobody knows, and in a namespace where none of the world's work is waiting."""
    unlisted = {"host": LOOPBACK, "port": 0}
    return settings.model_copy(
        update={
            "observatory": settings.observatory.model_copy(update=unlisted),
            "gate": settings.gate.model_copy(update=unlisted),
            "temporal_namespace": f"probation-of-{settings.temporal_namespace}",
        }
    )


async def require_answers(address: Address) -> None:
    async with httpx2.AsyncClient(trust_env=False, timeout=_ANSWER_SECONDS) as client:
        for route in _ROUTES:
            try:
                (await client.get(address.local_url + route)).raise_for_status()
            except httpx2.HTTPError as error:
                raise Unavailable(
                    f"The api did not serve {route} ({type(error).__name__}).", "See its log."
                ) from None


async def require_replay(address: Address, namespace: str) -> None:
    """An open workflow that this code cannot follow would hang once the world was opened."""
    real = Settings(temporal_address=address.temporal_address, temporal_namespace=namespace)
    if not await serves(real):
        # Temporal's state was deleted, so nothing is open.
        return
    client = await connect_to(real)
    replayer = make_replayer(WORKFLOWS)
    seen = Counter[str]()
    async for run in client.list_workflows("ExecutionStatus = 'Running'", limit=_LISTED_MAX):
        seen[run.workflow_type] += 1
        if seen[run.workflow_type] <= _REPLAYED_OF_EACH_KIND:
            history = await client.get_workflow_handle(run.id, run_id=run.run_id).fetch_history()
            result = await replayer.replay_workflow(history, raise_on_replay_failure=False)
            if result.replay_failure:
                raise Unavailable(
                    f"The new release cannot continue the open workflow {run.id!a}.",
                    "A change to a workflow's commands must go through `workflow.patched`.",
                )
