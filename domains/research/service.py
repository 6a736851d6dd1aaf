"""Runs a fork or an evaluation, in a scratch world."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

from sqlalchemy import select

from contract.decisions import DecisionView, NewDecision
from contract.errors import Unavailable
from contract.evidence import NewDocument
from contract.research import DecisionForkOrder, EvalOrder, Forked, ForkOrder, Judged, Labelled
from contract.steps import DecisionRef
from contract.text import Untrusted
from contract.vocabulary import OUTAGES, SEQ_MAX
from contract.wording.decision_wording import obstacle
from domains.budget.calls import purse_calls, purse_spent_micros
from domains.decisions import service as decisions_service
from domains.decisions.deliberation import OpenDecision, read_open
from domains.decisions.queries import read_decision
from domains.decisions.steps import DecisionSteps
from domains.decisions.tools import RecordedTools
from domains.models.service import Broker
from domains.research.bundle.reading import Bundle
from domains.research.decision_evaluation import answer_of, backed, single_answer
from domains.research.evaluation import Evaluation
from domains.research.fork import Fork
from domains.research.laboratory import Laboratory, Outage
from mind.routing import first_choices
from mind.world_state import WorldState
from substrate.db.database import Database
from substrate.db.log import EventFilter, appending, read_events
from substrate.db.tables import blobs, texts
from substrate.runners.interpreter import Interpreter


async def fork_ticks(
    order: ForkOrder, database: Database, broker: Broker, sandbox: Interpreter
) -> Forked:
    fork = await asyncio.to_thread(Fork, order, Bundle(Path(order.bundle)), broker, sandbox)
    verdicts = await fork.run()
    lab = fork.laboratory
    async with database.autocommit() as connection:
        cost_micros = await purse_spent_micros(connection, lab.purse)
        calls = await purse_calls(connection, lab.purse)
    return Forked(
        ticks=fork.ticks,
        verdicts=verdicts,
        changed=sum(each.changed for each in verdicts),
        answers_from_record=lab.tally["recorded"],
        new_answers=lab.tally["new"],
        blocked=lab.tally["blocked"],
        cost_micros=cost_micros,
        calls=calls,
    )


async def founded_laboratory(
    database: Database, broker: Broker, sandbox: Interpreter
) -> Laboratory:
    world_state = WorldState()
    async with database.snapshot() as connection:
        for event in await read_events(connection, EventFilter(), after=0, limit=SEQ_MAX):
            world_state.apply(event.decoded(), event.seq)
        words = {row.id: Untrusted(row.body) for row in await connection.execute(select(texts))}
        hooks = {
            row.digest: row.content.decode() for row in await connection.execute(select(blobs))
        }
    return Laboratory(world_state, words, hooks, broker, sandbox)


async def evaluate(
    order: EvalOrder, database: Database, owners: Database, founded: Laboratory
) -> AsyncIterator[Judged]:
    evaluation = Evaluation(founded, database, order.baselines)
    for number, row in enumerate(order.rows):
        if order.task == "decisions":
            yield await _decide(
                row, DecisionSteps(database, founded.broker), owners, baselines=order.baselines
            )
        else:
            run = evaluation.judge if order.task == "verdicts" else evaluation.moderate
            yield await run(row, f"row-{number}")


async def fork_decision(
    order: DecisionForkOrder, database: Database, broker: Broker, owners: Database
) -> DecisionView:
    deciding = DecisionSteps(
        database,
        broker,
        order.change.temperature,
        outside=RecordedTools(order.tools, order.tool_uses),
    )
    decision = await _sit(order.decision, deciding, owners)
    await deciding.decide(DecisionRef(decision=decision.id))
    async with owners.snapshot() as connection:
        return await read_decision(connection, decision.id, "")


async def _decide(
    row: Labelled, deciding: DecisionSteps, owners: Database, *, baselines: bool
) -> Judged:
    """The recommendation is not written, since it cannot change the answer."""
    notes = [NewDocument(name="notes", text=row.context.unquoted)] if row.context else []
    options = [each.unquoted for each in row.options]
    new = NewDecision(question=row.text.unquoted, options=options, context=notes)
    decision, database = await _sit(new, deciding, owners), deciding.database
    state = decision.state
    voices = (
        first_choices(deciding.broker.models, "agent", {}) if baselines and state.options else ()
    )
    judged = Judged(
        row=row,
        committee=await answer_of(
            database, decision.id, state.finding if state.has_quorum else None
        ),
        singles={
            m.name: await single_answer(database, deciding.broker, decision, m.name) for m in voices
        },
        votes=backed(state),
    )
    await deciding.close(DecisionRef(decision=decision.id))
    return judged


async def _sit(new: NewDecision, deciding: DecisionSteps, owners: Database) -> OpenDecision:
    async with appending(owners) as log:
        ref = DecisionRef(decision=await decisions_service.ask(log.connection, new))
    await deciding.sit(ref)
    async with deciding.database.snapshot() as connection:
        decision = await read_open(connection, ref.decision)
    if decision is None or not decision.state.convened.seats:
        why = decision and obstacle(decision.state.convened)
        raise Unavailable(f"It had to stop. {why}", "Check the models, and --max-cost.")
    if outages := [act.blocked for act in decision.state.acts if act.blocked in OUTAGES]:
        raise Outage(outages[0])
    return decision
