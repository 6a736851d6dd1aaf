"""The columns of money in."""

from datetime import date, datetime
from typing import Final, Protocol

from contract.money import Item, OrderState, RefundReason
from contract.vocabulary import ProhibitedClass
from substrate.db.columns import projection, table


class BalanceRow(Protocol):
    name: str
    micros: int


balances: Final = projection("balances", BalanceRow)


class PostingRow(Protocol):
    name: str
    seq: int
    at: datetime
    event: str
    subject: str
    micros: int


postings: Final = projection("postings", PostingRow)


class IncomeRow(Protocol):
    day: date
    tips_micros: int
    credits_micros: int
    returned_micros: int


income: Final = projection("income", IncomeRow)


class PaymentRow(Protocol):
    id: str
    at: datetime
    holder: str
    micros: int
    reversed_micros: int


payments: Final = projection("payments", PaymentRow)


class OrderRow(Protocol):
    id: str
    seq: int
    payer: str
    item: Item
    micros: int
    placed_at: datetime
    thought: str | None
    decision: str | None
    state: OrderState
    reason: RefundReason | None
    prohibited: ProhibitedClass | None
    text_id: str | None
    text_digest: str | None
    allowed: bool
    tick: int | None
    round: int | None
    relayed_seq: int | None
    relayed_at: datetime | None


orders: Final = projection("orders", OrderRow)


class CheckoutRow(Protocol):
    payment: str
    session: str
    payment_intent: str | None
    purpose: str
    account: str | None
    state: str
    currency: str
    minor_units: int
    opened_at: datetime


checkouts: Final = table("checkouts", CheckoutRow)


class ReversalRow(Protocol):
    id: str
    payment: str
    cause: str
    minor_units: int


reversals: Final = table("reversals", ReversalRow)


class PaymentLinkRow(Protocol):
    id: str
    purpose: str
    url: str | None
    amount_micros: int | None
    problem: str | None
    swept_at: datetime | None


payment_links: Final = table("payment_links", PaymentLinkRow)


class PollingRow(Protocol):
    attempted_at: datetime | None
    read_until: datetime | None
    swept_at: datetime | None
    sweep_wanted: bool
    failures: int
    failure: str | None
    live: bool
    expected_until: datetime | None
    awaited_until: datetime | None


polling: Final = table("polling", PollingRow)


class StripeReadRow(Protocol):
    day: date
    reads: int


stripe_reads: Final = table("stripe_reads", StripeReadRow)


class AccountRow(Protocol):
    id: str
    identity: str
    reference: str


accounts: Final = table("accounts", AccountRow)


class AccountSessionRow(Protocol):
    digest: str
    account: str
    expires_at: datetime


account_sessions: Final = table("account_sessions", AccountSessionRow)


class AccountThoughtRow(Protocol):
    account: str
    thought: str


account_thoughts: Final = table("account_thoughts", AccountThoughtRow)


class AccountSenderRow(Protocol):
    account: str
    sender: str


account_senders: Final = table("account_senders", AccountSenderRow)


class ApiKeyRow(Protocol):
    id: str
    digest: str
    account: str
    name: str
    decisions_per_day: int
    price_micros: int
    made_at: datetime


api_keys: Final = table("api_keys", ApiKeyRow)


class KeyUseRow(Protocol):
    key: str
    day: date
    decisions: int


key_uses: Final = table("key_uses", KeyUseRow)


class PaidRemarkRow(Protocol):
    """An order for a remark, which always has a thought and a text."""

    id: str
    thought: str
    text_id: str
