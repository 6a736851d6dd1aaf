"""Money in: the ledger's accounts, what is sold, and the limits on it."""

from typing import Final, Literal

Purpose = Literal["tip", "credits"]
Item = Literal["front", "remark", "decision"]
OrderState = Literal["open", "delivered", "refunded"]
ReversalCause = Literal["refund", "dispute"]
PaymentOutcome = Literal[
    "confirming",
    "confirmed",
    "pending",
    "failed",
    "set_aside",
    "unclaimed",
    "returned",
    "unconfirmable",
    "unnamed",
    "not_found",
]
RefundReason = Literal[
    "refused", "unreadable", "unheard", "too_late", "not_needed", "no_quorum", "undecided", "slow"
]

# The ledger's accounts. Each payer's credits are one more.
STRIPE: Final = "stripe"
TIPS: Final = "tips"
UNCLAIMED: Final = "unclaimed"
HELD: Final = "held"
SALES: Final = "sales"
CREDITS_PREFIX: Final = "credits:"

HUNGRY_UNDER_DAYS: Final = 7
ASIDES_PER_THOUGHT: Final = 3
DELIVERY_HOURS: Final = 24
REFUNDS_PER_DAY: Final = 10
KEYS_PER_ACCOUNT: Final = 10
KEY_QUOTA_MAX: Final = 1000


def credits_of(account: str) -> str:
    return CREDITS_PREFIX + account
