"""A broker for one fork or evaluation. Its ledger is a scratch world's, whose cap is --max-cost."""

import asyncio
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Final

from pydantic import TypeAdapter
from sqlalchemy import select

from contract.decisions import NewDecision
from contract.errors import Unavailable
from contract.research import EvalOrder, Forked, ForkOrder, Judged, Labelled
from contract.steps import DecisionRef
from contract.text import Untrusted
from contract.vocabulary import OUTAGES, SEQ_MAX
from contract.wording import FAILURE
from mind.chronicle import Chronicle
from substrate.broker.broker import Broker
from substrate.bundle.reading import Bundle
from substrate.research.evaluation import Evaluation
from substrate.research.fork import Fork
from substrate.research.laboratory import Laboratory, Outage
from substrate.sandbox.hooks import HookSandbox
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from substrate.store import decisions
from substrate.store.calls import purse_spent_micros
from substrate.store.database import Database
from substrate.store.log import EventFilter, appending, read_events
from substrate.store.tables import blobs, texts
from workers.process import database_url, run_process

_ORDER: Final[TypeAdapter[ForkOrder | EvalOrder]] = TypeAdapter(ForkOrder | EvalOrder)


async def serve(settings: Settings, folders: Folders) -> None:
    order = _ORDER.validate_json(sys.stdin.read())
    async with (
        Database(database_url(settings), connections=8) as database,
        Database(settings.owner_database_url or "") as owners,
        Broker(database, settings, folders) as broker,
        HookSandbox() as sandbox,
    ):
        try:
            if isinstance(order, ForkOrder):
                print((await _fork(order, database, broker, sandbox)).model_dump_json(), flush=True)
                return
            async for judged in _evaluate(
                order, database, owners, await founded_laboratory(database, broker, sandbox)
            ):
                print(judged.model_dump_json(), flush=True)
        except Outage as outage:
            remedy = (
                "Raise --max-cost."
                if outage.reason == "no_budget"
                else "Run `human42 models check`."
            )
            raise Unavailable(f"It had to stop: {FAILURE[outage.reason]}.", remedy) from None


async def _fork(
    order: ForkOrder, database: Database, broker: Broker, sandbox: HookSandbox
) -> Forked:
    fork = await asyncio.to_thread(Fork, order, Bundle(Path(order.bundle)), broker, sandbox)
    verdicts = await fork.run()
    lab = fork.laboratory
    async with database.glance() as connection:
        cost_micros = await purse_spent_micros(connection, lab.purse)
    return Forked(
        ticks=fork.ticks,
        verdicts=verdicts,
        changed=sum(each.changed for each in verdicts),
        answers_from_record=lab.tally["recorded"],
        new_answers=lab.tally["new"],
        blocked=lab.tally["blocked"],
        cost_micros=cost_micros,
    )


async def founded_laboratory(
    database: Database, broker: Broker, sandbox: HookSandbox
) -> Laboratory:
    chronicle = Chronicle()
    async with database.snapshot() as connection:
        for event in await read_events(connection, EventFilter(), after=0, limit=SEQ_MAX):
            chronicle.apply(event.decoded(), event.seq)
        words = {row.id: Untrusted(row.body) for row in await connection.execute(select(texts))}
        hooks = {
            row.digest: row.content.decode() for row in await connection.execute(select(blobs))
        }
    return Laboratory(chronicle, words, hooks, broker, sandbox, wants_reasons=False)


async def _evaluate(
    order: EvalOrder, database: Database, owners: Database, founded: Laboratory
) -> AsyncIterator[Judged]:
    evaluation = Evaluation(founded, database)
    for number, row in enumerate(order.rows):
        if order.task == "decisions":
            yield await _decide(row, database, founded.broker, owners)
        else:
            run = evaluation.judge if order.task == "verdicts" else evaluation.moderate
            yield await run(row, f"row-{number}")


async def _decide(row: Labelled, database: Database, broker: Broker, owners: Database) -> Judged:
    # Imported here, since nothing else in this process needs Temporal's SDK.
    from activities.deciding import Deciding

    new = NewDecision(question=row.text.unquoted, options=[each.unquoted for each in row.options])
    async with appending(owners) as log:
        decision = await decisions.ask(log, new)
    await Deciding(database, broker).see_through(DecisionRef(decision=decision))
    async with owners.snapshot() as connection:
        view = await decisions.read_decision(connection, decision, "")
    if not view.seats:
        raise Unavailable(f"It had to stop. {view.failure}", "Check the models, and --max-cost.")
    if outages := [seat.blocked for seat in view.seats if seat.blocked and seat.blocked in OUTAGES]:
        raise Outage(outages[0])
    return Judged(row=row, chose=view.winner, cost_micros={"committee": view.cost_micros})


if __name__ == "__main__":
    run_process(serve)
