"""How much thinking the allowance affords: the rung, and the committees that go with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from contract.parameters import ModelCard, Parameters
from contract.vocabulary import EMBEDDED_PROMOTIONS, EMBEDDED_ROUNDS, EMBEDDED_SEATS, Rung
from mind import allowance
from mind.allowance import Books
from mind.budget import committee_micros
from mind.routing import Troubles, first_choices


@dataclass(frozen=True)
class Plan:
    """What a tick that opened now would work with."""

    rung: Rung
    models: Sequence[ModelCard]
    allowance_micros: int
    promotions: int
    seats: int
    rounds: int

    @property
    def worst_committee_micros(self) -> int:
        return max((committee_micros(m, self.seats, self.rounds) for m in self.models), default=0)


def plan(parameters: Parameters, troubles: Troubles, books: Books) -> Plan:
    most = parameters.pool.promotions_per_tick
    seats, rounds = parameters.committee.seats, parameters.committee.rounds
    models = first_choices(parameters.models, "agent", troubles)
    if (calls := calls_at_a_time(models)) is not None:
        rounds = max(min(rounds, calls // seats - 1), 0)
        most = min(most, max(calls // (seats * (rounds + 1)), 1))
    # Any seat may fall back to the dearest model.
    whole, silent = (
        max((committee_micros(model, seats, n) for model in models), default=0) for n in (rounds, 0)
    )
    left = allowance.allowance_micros(books, "cognition", whole)
    full = Plan("full", models, left, most, seats, rounds)
    if not models or not most:
        return replace(full, rung="triage_only", promotions=0)
    if not models[0].standby:
        if left >= most * whole:
            return full
        if left >= whole:
            return replace(full, rung="fewer_promotions", promotions=left // whole)
        # Spending at once, a busy mind would never again save enough for a conversation.
        if left >= silent and not allowance.soon_reaches(books, "cognition", left, whole):
            return replace(full, rung="no_conversation", promotions=1, rounds=0)
    if free := first_choices([m for m in parameters.models if m.prices.free], "agent", troubles):
        return _on_free_models(replace(full, rung="free_only", models=free))
    accruing = allowance.reach_micros(books, "cognition") >= silent
    return replace(full, rung="triage_only" if accruing else "hibernation", promotions=0)


def calls_at_a_time(models: Sequence[ModelCard]) -> int | None:
    """What hourly budgets are sure to allow: a model comes back once half of its hour is free."""
    limits = [model.requests_per_hour or 0 for model in models]
    return sum(limits) // 2 if limits and all(limits) else None


def _on_free_models(free: Plan) -> Plan:
    if not free.models[0].standby:
        return free
    return replace(
        free,
        promotions=EMBEDDED_PROMOTIONS,
        seats=min(free.seats, EMBEDDED_SEATS),
        rounds=min(free.rounds, EMBEDDED_ROUNDS),
    )
