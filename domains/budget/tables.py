"""Model calls, what they cost, and how each model is faring."""

from datetime import date, datetime
from typing import Final, Protocol

from contract.vocabulary import ModelRole, SubCap
from substrate.db.columns import projection, table


class UnstatedSpendingRow(Protocol):
    since: datetime


unstated_spending: Final = table("unstated_spending", UnstatedSpendingRow)


class CallRow(Protocol):
    id: str
    key: str
    purpose: str
    role: ModelRole
    sub_cap: SubCap
    model: str
    provider: str
    thought: str | None
    tick: int | None
    agent: str | None
    decision: str | None
    purse: str | None
    quotes: list[str]
    request: str
    reply: str | None
    salt: str
    day: date
    reserved_micros: int
    cost_micros: int | None
    outcome: str | None
    issued_at: datetime
    deadline: datetime
    returned_at: datetime | None
    sealed: bool
    logged: bool


calls: Final = table("calls", CallRow)


class AnyCallRow(CallRow, Protocol):
    # None unless it has been packed.
    pack: str | None


all_calls: Final = table("all_calls", AnyCallRow)


class ModelStateRow(Protocol):
    name: str
    state: str
    reason: str | None
    since: datetime


model_states: Final = projection("model_states", ModelStateRow)


class SuspensionRow(Protocol):
    provider: str
    since: datetime


suspensions: Final = projection("suspensions", SuspensionRow)


class SpendRow(Protocol):
    day: date
    sub_cap: str
    role: str
    provider: str
    model: str
    calls: int
    micros: int


spend: Final = projection("spend", SpendRow)


class DrawRow(Protocol):
    sub_cap: str
    micros: int
    at: datetime


draws: Final = projection("draws", DrawRow)


class FitRow(Protocol):
    agent: str
    model: str
    votes: int
    scores: int
    stances: int
    squared_scores: int
    squared_stances: int
    products: int
    gaps: int


fits: Final = projection("fits", FitRow)
