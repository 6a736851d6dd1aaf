"""The world at a glance."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.views import BudgetView, ModelView, StatusView, SubCapView
from contract.vocabulary import SubCap, ThoughtStatus, status_of
from domains.billing.queries import read_income_micros
from domains.budget.model_states import read_tallies
from domains.budget.queries import (
    BudgetSnapshot,
    read_assignment,
    read_budget_snapshot,
    read_rung,
    read_spend,
)
from domains.operations.condition import read_condition
from domains.operations.recovery import read_recovery
from domains.roster.queries import agent_names
from domains.thoughts.tables import thoughts
from domains.world.queries import absent_processes, latest_tick, open_incidents
from mind.allowance import allowance_micros, tripped
from mind.budget import assessment_micros
from mind.fit import fit_of, pooled
from mind.lineage import unstaffed
from substrate.db.log import head_seq


async def read_status(connection: AsyncConnection) -> StatusView:
    budget = await read_budget_snapshot(connection)
    tick = await latest_tick(connection)
    roster = await agent_names(connection)
    counts: Counter[ThoughtStatus] = Counter()
    by_stage = select(thoughts.c.stage, func.count()).group_by(thoughts.c.stage)
    for stage, count in await connection.execute(by_stage):
        counts[status_of(stage)] += count
    return StatusView(
        condition=await read_condition(connection),
        tick=tick.opened.tick if tick else 0,
        tick_open=tick is not None and tick.verdicts is None,
        rung=await read_rung(connection),
        agents=len(roster),
        events=await head_seq(connection),
        thoughts={status: counts[status] for status in get_args(ThoughtStatus)},
        models=await _models(connection, budget, roster),
        unstaffed=unstaffed(budget.parameters.models),
        budget=await _budget(connection, budget),
        recovery=await read_recovery(connection),
        incidents=tuple(await open_incidents(connection)),
        waiting_for=await absent_processes(connection),
    )


async def _models(
    connection: AsyncConnection, budget: BudgetSnapshot, roster: Sequence[str]
) -> tuple[ModelView, ...]:
    assignment = await read_assignment(connection, budget, roster)
    tallies = pooled(await read_tallies(connection))
    return tuple(
        ModelView(
            name=card.name,
            card=card,
            state=trouble.state if (trouble := budget.troubles.get(card.name)) else "ok",
            reason=trouble.reason if trouble else None,
            agents=len(assignment.get(card.name, ())),
            fit=fit_of(tallies[card.name]) if card.name in tallies else None,
        )
        for card in budget.parameters.models
    )


async def _budget(connection: AsyncConnection, budget: BudgetSnapshot) -> BudgetView:
    books, caps = budget.books, budget.parameters.caps
    assessors = (model for model in budget.parameters.models if "assessor" in model.roles)
    intake_job = max(map(assessment_micros, assessors), default=0)
    return BudgetView(
        spent_micros=sum(books.month_micros.values()),
        spent_today_micros=books.day_micros,
        income_micros=await read_income_micros(connection, books.at.date().replace(day=1)),
        monthly_cap_micros=caps.monthly_micros,
        daily_cap_micros=caps.daily_micros,
        today=books.at.date(),
        sub_caps=tuple(
            SubCapView(
                name=name,
                cap_micros=caps.sub_cap_micros(name),
                spent_micros=books.spent_micros(name),
                allowance_micros=budget.plan.allowance_micros
                if name == "cognition"
                else allowance_micros(books, name, intake_job if name == "intake" else 0),
                tripped=tripped(books, name),
            )
            for name in get_args(SubCap)
        ),
        spend=tuple(await read_spend(connection, books.at)),
    )
