"""Lays out the month's spend as one column a day, stacked by role."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date
from typing import get_args

from contract.views import BudgetView
from contract.vocabulary import ModelRole
from contract.wording.budget_wording import totals


@dataclass(frozen=True)
class Block:
    """One rectangle of the chart."""

    day: date
    role: ModelRole
    micros: int
    below_micros: int


@dataclass(frozen=True)
class SpendChart:
    days: int
    top_micros: int
    blocks: list[Block]
    by_day: list[tuple[date, int]]
    by_role: list[tuple[ModelRole, int]]
    by_model: list[tuple[str, int]]


def spend_chart(budget: BudgetView) -> SpendChart:
    by_day = totals(budget.spend, lambda row: row.day)
    cells = totals(budget.spend, lambda row: (row.day, row.role))
    blocks = []
    for day in by_day:
        below_micros = 0
        for role in get_args(ModelRole):
            if micros := cells[day, role]:
                blocks.append(Block(day, role, micros, below_micros))
                below_micros += micros
    return SpendChart(
        days=monthrange(budget.today.year, budget.today.month)[1],
        top_micros=max(by_day.values(), default=0),
        blocks=blocks,
        by_day=sorted(by_day.items()),
        by_role=totals(budget.spend, lambda row: row.role).most_common(),
        by_model=totals(budget.spend, lambda row: row.model).most_common(),
    )
