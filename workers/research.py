"""A broker for one fork or evaluation, in a scratch world whose cap is --max-cost."""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Final

from pydantic import TypeAdapter

from contract.decisions import DecisionView
from contract.errors import Unavailable
from contract.research import DecisionForkOrder, EvalOrder, Forked, ForkOrder
from contract.wording.thought_wording import FAILURE
from domains.budget.ledger_writer import LedgerWriter
from domains.models.service import Broker
from domains.research.laboratory import Outage
from domains.research.service import evaluate, fork_decision, fork_ticks, founded_laboratory
from domains.world.queries import read_parameters
from prompts.render import replace_framing, require_replacements_used
from substrate.db.database import Database
from substrate.runners.interpreter import Interpreter
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from workers.process import LEDGER_VARIABLE, database_url, run_process

Order = ForkOrder | DecisionForkOrder | EvalOrder
_ORDER: Final[TypeAdapter[Order]] = TypeAdapter(Order)


async def serve(settings: Settings, folders: Folders) -> None:
    order = _ORDER.validate_json(sys.stdin.read())
    for framing, source in () if isinstance(order, EvalOrder) else order.change.prompts.items():
        replace_framing(framing, source)
    async with (
        Database(database_url(settings), connections=8) as database,
        Database(settings.owner_database_url or "") as owners,
        _real_ledger() as payer,
        Broker(database, settings, folders, payer) as broker,
        Interpreter() as sandbox,
    ):
        try:
            if isinstance(order, EvalOrder):
                founded = await founded_laboratory(database, broker, sandbox)
                async for judged in evaluate(order, database, owners, founded):
                    print(judged.model_dump_json(), flush=True)
                return
            forked: Forked | DecisionView
            if isinstance(order, ForkOrder):
                forked = await fork_ticks(order, database, broker, sandbox)
            else:
                forked = await fork_decision(order, database, broker, owners)
            require_replacements_used()
            print(forked.model_dump_json(), flush=True)
        except Outage as outage:
            remedy = (
                "Raise --max-cost, or the share of `decisions` under [budget.shares]."
                if outage.reason == "no_budget"
                else "Run `human42 models check`."
            )
            raise Unavailable(f"It had to stop: {FAILURE[outage.reason]}.", remedy) from None


@asynccontextmanager
async def _real_ledger() -> AsyncIterator[LedgerWriter | None]:
    """It is given one whenever a model has a price."""
    if (login := os.environ.pop(LEDGER_VARIABLE, None)) is None:
        yield None
        return
    async with Database(login) as database:
        async with database.autocommit() as connection:
            parameters = await read_parameters(connection)
        yield LedgerWriter(database, parameters.caps, parameters.models)


if __name__ == "__main__":
    run_process(serve)
