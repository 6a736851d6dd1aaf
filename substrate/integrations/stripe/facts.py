"""What is read of Stripe's objects. All else, a payer's name and address too, is dropped here."""

from datetime import datetime
from typing import Annotated, Final, Literal

from pydantic import BaseModel, ConfigDict, Field

from contract.chain import sha256_hex

MICROS_PER_CENT: Final = 10_000
DOLLARS: Final = "usd"
_PAYMENT_ID_CHARS: Final = 20
# An inquiry (`warning_*`) takes no money.
_FUNDS_WITHDRAWN: Final = (
    "needs_response",
    "under_review",
    "appeal_needs_response",
    "appeal_under_review",
    "lost",
)

Currency = Annotated[str, Field(pattern=r"^[a-z]{3,5}$")]
MinorUnits = Annotated[int, Field(ge=0, lt=10**14)]


def payment_id(session: str) -> str:
    """What the log calls a checkout. Its payer can work this out, and nobody can work back."""
    return sha256_hex(session.encode(errors="replace"))[:_PAYMENT_ID_CHARS]


class _Fact(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)


class _Totals(_Fact):
    amount_tax: MinorUnits = 0


class Checkout(_Fact):
    id: str
    created: datetime
    livemode: bool = False
    payment_link: str | None = None
    payment_intent: str | None = None
    payment_status: str
    client_reference_id: str | None = None
    currency: Currency | None = None
    amount_total: MinorUnits | None = None
    total_details: _Totals | None = None
    # A session never says so itself. Only its event does.
    failed: bool = False

    @property
    def payment(self) -> str:
        return payment_id(self.id)

    @property
    def state(self) -> Literal["pending", "failed", "set_aside", "paid"]:
        if self.payment_status == "paid":
            return "paid" if self.currency == DOLLARS else "set_aside"
        return "failed" if self.failed else "pending"

    @property
    def untaxed_minor_units(self) -> int:
        return (self.amount_total or 0) - (self.total_details or _Totals()).amount_tax


class _BalanceChange(_Fact):
    amount: int


class Reversal(_Fact):
    object: Literal["refund", "dispute"]
    id: str
    payment_intent: str | None = None
    amount: MinorUnits
    currency: Currency
    status: str | None = None
    balance_transactions: tuple[_BalanceChange, ...] = ()

    @property
    def in_force(self) -> bool:
        """A refund counts while it is pending, so that its credits cannot be spent meanwhile."""
        if self.object == "refund":
            return self.status not in ("failed", "canceled")
        if self.status == "prevented":
            return sum(each.amount for each in self.balance_transactions) < 0
        return self.status in _FUNDS_WITHDRAWN


class _Price(_Fact):
    type: str = "one_time"
    unit_amount: MinorUnits | None = None


class _LineItem(_Fact):
    price: _Price | None = None
    quantity: int | None = None


class _LineItems(_Fact):
    data: tuple[_LineItem, ...] = ()


class Link(_Fact):
    url: str = Field(pattern=r"^https?://[\x21-\x7e]+$")
    active: bool
    currency: Currency = DOLLARS
    line_items: _LineItems = _LineItems()

    @property
    def amount_micros(self) -> int | None:
        """None where the payer chooses."""
        cents = [
            (each.price.unit_amount or 0) * (each.quantity or 1) if each.price else 0
            for each in self.line_items.data
        ]
        return sum(cents) * MICROS_PER_CENT if cents and all(cents) else None

    @property
    def problem(self) -> str | None:
        if not self.active:
            return "It is deactivated. Activate it at Stripe, or take it out of the settings."
        if self.currency != DOLLARS:
            return f"It charges in {self.currency.upper()}. Make a link that charges in USD."
        if any(each.price and each.price.type == "recurring" for each in self.line_items.data):
            return "It starts a subscription. Make a link for a one-time payment."
        return None
