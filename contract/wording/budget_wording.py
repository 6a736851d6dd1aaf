"""The substrate's fixed words about money and models."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Final, TypeVar

from contract import events
from contract.calls import CallView
from contract.control import HOLDS
from contract.figures import counted, dollars, exact_dollars, signed
from contract.parameters import Prices
from contract.steps import BROKER_QUEUE, ENGINE_QUEUE
from contract.text import quote_for_terminal, shortened
from contract.views import BudgetView, FitView, ModelView, SpendView, StatusView, SubCapView
from contract.vocabulary import Failure, Rung

Key = TypeVar("Key")

RUNG: Final[dict[Rung, str]] = {
    "full": "Thinking in full",
    "fewer_promotions": "Seating fewer committees, to stay under its cap",
    "no_conversation": "Voting without conversation, to stay under its cap",
    "free_only": "Thinking on free models only",
    "triage_only": "Reacting to ideas, but seating no committee",
    "hibernation": "Hibernating until it can afford a committee again",
}

TROUBLE: Final[dict[Failure, str]] = {
    "no_model": "it may take no role",
    "no_budget": "the call did not fit under the spending cap",
    "too_long": "the request did not fit its context",
    "unreachable": "its provider cannot be reached",
    "rate_limited": "its provider is too busy",
    "denied": "its provider refused the key, the account or the model's name",
    "rejected": "its provider rejected the request",
    "timeout": "it did not answer in time",
    "invalid_reply": "its replies do not follow the schema",
    "cut_off": "its replies are cut off",
    "filtered": "its provider would not take the words",
    "lost": "the call was interrupted",
    "hourly_budget": "it has had all its requests for this hour",
    "suspended": "it billed more than was reserved",
    "keeps_data": "it has no endpoint that promises to keep no data",
    "restored": "the owner has yet to state what was spent since the snapshot",
    "fault": "Human42 met a fault of its own",
}

NEWS_TYPES: Final = (
    "provider.suspended",
    "model.lost",
    "model.demoted",
    "model.recovered",
    "breaker.tripped",
    "ladder.stepped",
)

NOTHING_SPENT: Final = "Nothing has been spent this month."
NO_FIT: Final = "Fit is measured from revealed votes on proposals, and it has cast none."
FIT: Final = (
    "Fidelity is how closely its stances follow its values, from −1 to +1. "
    "Distinctiveness is how far they lie from its colleagues', from 0 to 1."
)


def pace(status: StatusView) -> str:
    held = any(each.holds(q) for each in status.incidents for q in (ENGINE_QUEUE, BROKER_QUEUE))
    if held:
        by_owner = any(e.kind in HOLDS and not e.imposed_by for e in status.incidents)
        return f"Held by {'its owner' if by_owner else 'the observer'}"
    return RUNG[status.rung] if status.condition.can_think else "Not thinking"


def spending(budget: BudgetView) -> str:
    month = f"{dollars(budget.spent_micros)} of {dollars(budget.monthly_cap_micros)} this month"
    daily = "" if budget.daily_cap_micros is None else f" of {dollars(budget.daily_cap_micros)}"
    return f"{month}; {dollars(budget.spent_today_micros)}{daily} today"


def sub_cap(view: SubCapView) -> str:
    left = "stopped by the breaker" if view.tripped else f"{dollars(view.allowance_micros)} at hand"
    return f"{dollars(view.spent_micros)} of {dollars(view.cap_micros)}; {left}"


def totals(spend: Iterable[SpendView], key: Callable[[SpendView], Key]) -> Counter[Key]:
    micros: Counter[Key] = Counter()
    for row in spend:
        micros[key(row)] += row.micros
    return +micros


def prices(asked: Prices) -> str:
    if asked.free:
        return "free"
    read = exact_dollars(asked.input_micros_per_mtok)
    written = exact_dollars(asked.output_micros_per_mtok)
    return f"{read} per million tokens read, {written} per million written"


def model_state(model: ModelView) -> str:
    if model.reason is None:
        return "on standby" if model.card.standby else "in use"
    return f"{model.state.replace('_', ' ')}: {TROUBLE[model.reason]}"


def refusal(call: CallView) -> str:
    said = f" It said {quote_for_terminal(shortened(call.error, 300))}" if call.error else ""
    return f"{call.model} refused its last call for {call.purpose}.{said}"


def voiced_by(model: str | None) -> str:
    return f"It is voiced by {model}." if model else "No model can voice it just now."


def fit(measured: FitView | None) -> str:
    if measured is None or measured.fit_milli is None:
        return "too few votes"
    return f"{signed(measured.fit_milli / 1000, 2)} over {counted(measured.votes, 'vote')}"


def news(event: events.Payload) -> str | None:
    """What the owner is told about an event, if anything."""
    match event:
        case events.ProviderSuspended():
            return (
                f"'{event.subject}' billed more than was reserved, and is suspended. "
                f"Correct its prices, then run: human42 models resume {event.subject}"
            )
        case events.ModelLost():
            return f"{event.model} is set aside: {TROUBLE[event.reason]}."
        case events.ModelDemoted():
            return (
                f"{event.model} is failed over: "
                f"{event.invalid} of its last {event.replies} replies were invalid."
            )
        case events.ModelRecovered():
            return f"{event.model} is back in use."
        case events.BreakerTripped():
            return (
                f"The breaker has stopped new work for '{event.breaker}', "
                f"at {dollars(event.spent_micros)} of {dollars(event.cap_micros)}."
            )
        case events.LadderStepped() if "hibernation" in (event.rung, event.previous):
            return f"The mind's pace has changed. {RUNG[event.rung]}."
    return None
