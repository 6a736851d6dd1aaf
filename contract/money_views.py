"""What the routes say of money in."""

from datetime import date
from typing import Literal

from pydantic import Field

from contract.decisions import DecisionView
from contract.money import Item, OrderState, Purpose, RefundReason
from contract.shape import Instant, Shape
from contract.text import Untrusted
from contract.vocabulary import ProhibitedClass, Stage


class Runway(Shape):
    """Since the world began."""

    funds_micros: int = Field(description="What the owner states that they have put in.")
    income_micros: int = Field(description="Payments, less refunds and disputes.")
    spent_micros: int
    left_micros: int
    daily_micros: int = Field(description="Spent in a day, at the last week's rate.")
    days: int | None = Field(None, description="Left out while nothing is being spent.")
    hungry: bool


class MonthView(Shape):
    month: date
    tips_micros: int
    credits_micros: int
    returned_micros: int = Field(description="Taken back by refunds and disputes.")
    spent_micros: int


class LinkView(Shape):
    purpose: Purpose
    url: str = Field(description="Here, and not at Stripe, so that the payment is looked for.")
    amount_micros: int | None = Field(None, description="Left out where the payer chooses.")


class Shop(Shape):
    """What is on sale, and the links that lead to Stripe."""

    links: tuple[LinkView, ...]
    notice: str | None = Field(None, description="Why some or all of the links are missing.")
    test_mode: bool


class MoneyView(Shape):
    runway: Runway
    months: tuple[MonthView, ...] = Field(description="Newest first.")
    balances_micros: dict[str, int] = Field(
        description="The ledger's accounts, with all payers' credits as one and their debts as "
        "`owed`. They sum to zero."
    )
    prices_micros: dict[Item, int]
    shop: Shop


class OrderView(Shape):
    id: str
    item: Item
    price_micros: int
    placed_at: Instant
    state: OrderState
    reason: RefundReason | None = None
    prohibited: ProhibitedClass | None = None
    thought: str | None = None
    decision: str | None = None
    text: Untrusted | None = None


class Movement(Shape):
    """One change to an account's balance."""

    seq: int
    at: Instant
    event: str
    micros: int
    order: OrderView | None = None


class AwaitedPayment(Shape):
    """Made by a method that takes days, or in a currency that the owner has to value."""

    state: Literal["pending", "failed", "set_aside"]
    amount: str
    opened_at: Instant


class KeyView(Shape):
    id: str
    name: Untrusted
    decisions_per_day: int
    used_today: int
    price_micros: int = Field(description="The most that it pays for a decision.")
    made_at: Instant


class OwnThought(Shape):
    id: str
    text: Untrusted | None = None
    stage: Stage


class Balance(Shape):
    account: str
    balance_micros: int = Field(description="Below zero if spent credits were taken back.")


class Statement(Balance):
    """Everything that is kept about an account."""

    history: tuple[Movement, ...] = Field(description="Newest first.")
    awaited: tuple[AwaitedPayment, ...]
    thoughts: tuple[OwnThought, ...]
    decisions: tuple[DecisionView, ...]
    keys: tuple[KeyView, ...]
