"""The ledger of money in. A payer is a random id here, and none of Stripe's ids appear."""

from typing import Self

from pydantic import Field, model_validator

from contract.events.base import Payload, TextRef
from contract.events.ticks import CommitteeEvent
from contract.money import Item, Purpose, RefundReason, ReversalCause
from contract.vocabulary import ProhibitedClass


class Transfer(Payload):
    """One amount leaves one account and enters another, so no event can unbalance the books."""

    debit: str
    credit: str
    amount_micros: int = Field(gt=0)

    @model_validator(mode="after")
    def _has_two_sides(self) -> Self:
        if self.debit == self.credit:
            raise ValueError("a transfer needs two accounts")
        return self


class LedgerCredited(Transfer):
    event_type = "ledger.credited"
    payment: str
    purpose: Purpose


class LedgerValued(Transfer):
    """The owner has said what a payment in another currency came to."""

    event_type = "ledger.valued"
    payment: str
    purpose: Purpose
    # Before whatever had been refunded by then.
    whole_micros: int


class LedgerClaimed(Transfer):
    """The owner has said whose an unclaimed payment is."""

    event_type = "ledger.claimed"
    payment: str


class LedgerUnclaimed(Transfer):
    """The owner has undone an assignment."""

    event_type = "ledger.unclaimed"
    payment: str


class LedgerReversed(Transfer):
    event_type = "ledger.reversed"
    payment: str
    cause: ReversalCause


class LedgerReinstated(Transfer):
    """A refund failed, or a dispute was won."""

    event_type = "ledger.reinstated"
    payment: str
    cause: ReversalCause


class PaymentSetAside(Payload):
    """It is not in dollars, so it enters the ledger only when the owner has valued it."""

    event_type = "payment.setAside"
    payment: str
    currency: str
    minor_units: int


class FundsStated(Payload):
    event_type = "funds.stated"
    funds_micros: int


class OrderPlaced(Transfer):
    event_type = "order.placed"
    order: str
    item: Item
    thought: str | None = None
    decision: str | None = None
    text: TextRef | None = None


class OrderDelivered(Transfer):
    event_type = "order.delivered"
    order: str


class OrderRefunded(Transfer):
    event_type = "order.refunded"
    order: str
    reason: RefundReason
    prohibited: ProhibitedClass | None = None


class IdeaHastened(Payload):
    event_type = "idea.hastened"
    thought: str


class IdeaUnhastened(Payload):
    """Its place at the front was refunded."""

    event_type = "idea.unhastened"
    thought: str


class AsideRedacted(Payload):
    """It was never read out, and its account has been deleted."""

    event_type = "aside.redacted"
    order: str


class AsideAllowed(Payload):
    """An aside is a visitor's paid remark."""

    event_type = "aside.allowed"
    thought: str
    order: str
    moderator: str


class AsideRelayed(CommitteeEvent):
    """Every seat reads it with the remarks of this round: in later rounds, and when it votes."""

    event_type = "aside.relayed"
    order: str
    round: int
    text: TextRef
