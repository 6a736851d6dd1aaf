"""The substrate's fixed words about money in. Only these ever ask anyone for money."""

from typing import Final

from contract.figures import counted, dollars, exact_dollars
from contract.money import DELIVERY_HOURS, Item, PaymentOutcome, RefundReason
from contract.money_views import AwaitedPayment, LinkView, Movement, OrderView, Runway
from contract.wording.thought_wording import refusal

# Stripe counts these in whole units. It counts ISK, UGX, HUF and TWD in hundredths all the same.
_ZERO_DECIMAL: Final = frozenset(
    "bif clp djf gnf jpy kmf krw mga pyg rwf vnd vuv xaf xof xpf".split()  # noqa: SIM905
)
_THREE_DECIMAL: Final = frozenset({"bhd", "jod", "kwd", "omr", "tnd"})

PAUSED: Final = (
    "Payments are paused, because they cannot be confirmed just now. Any that you have made "
    "will still be counted, and watching and free thoughts work as ever."
)
NO_CREDITS: Final = "Credits are not on sale, because the mind could not serve them just now."
TEST_MODE: Final = "Stripe is in test mode. No real money moves."
CAP_STAYS: Final = "Income lengthens the runway. It never raises the cap on what the mind spends."
PAYMENT: Final[dict[PaymentOutcome, str]] = {
    "confirming": "Your payment is counted as soon as Stripe confirms it. A card usually takes "
    "under a minute. You need not keep this page open.",
    "confirmed": "Your payment is confirmed.",
    "pending": "Your bank has not paid yet, which can take some days. The payment is counted when "
    "it does, and you need do nothing.",
    "failed": "Your bank declined the payment, so nothing was charged or credited. You can pay "
    "again in another way.",
    "set_aside": "Your payment arrived, but not in dollars. It is counted once the owner has "
    "valued it.",
    "unclaimed": "Your payment arrived, but does not say whose account it is for, so it is not "
    "credited yet. Send the owner the reference below and your account's id.",
    "returned": "That payment was refunded or disputed, and no longer counts.",
    "unconfirmable": "Payments cannot be confirmed just now. If Stripe took yours, it is counted "
    "once they can be. Do not pay again.",
    "unnamed": "This address does not say which payment you made, so it cannot be checked here. "
    "If Stripe sent you a receipt, it is counted, and credits show in your account.",
    "not_found": "Stripe has not reported this payment. If you have a receipt, send it to the "
    "owner with the reference below. Otherwise nothing was charged.",
}
IN_DEBT: Final = (
    "A payment was taken back after its credits had been spent. New credits make up the "
    "difference first."
)

ITEM: Final[dict[Item, str]] = {
    "front": "The front of the queue",
    "remark": "A remark to a committee",
    "decision": "A private decision",
}
PROMISE: Final[dict[Item, str]] = {
    "front": "The thought is seated before those that wait for free, except on the turns that are "
    "kept for the oldest. It is judged like any other.",
    "remark": "Once a moderator allows it, the seats read it before they vote, as a visitor's "
    "words. It is public. It is never a seat or a vote.",
    "decision": "A committee scores your options and gives you its ranking. It is not published.",
}
REFUND: Final[dict[RefundReason, str]] = {
    "refused": "The moderator refused it.",
    "unreadable": "The moderator could not read it.",
    "unheard": "The thought ended without a verdict.",
    "too_late": "The conversation was over before it could be read out.",
    "not_needed": "The thought was seated without it.",
    "no_quorum": "The committee that heard it had no quorum.",
    "undecided": "The decision had no result.",
    "slow": f"It was not delivered within {DELIVERY_HOURS} hours.",
}
_MOVEMENT: Final = {
    "ledger.credited": "Credits bought",
    "ledger.valued": "Credits bought in another currency",
    "ledger.claimed": "Credits assigned by the owner",
    "ledger.unclaimed": "The owner undid an assignment",
    "order.placed": "An order",
    "ledger.reversed": "A payment was refunded or disputed",
    "ledger.reinstated": "A refund or dispute was undone",
    "order.refunded": "Refund",
}
_AWAITED: Final = {
    "pending": "{} is on its way, and is credited when the bank has paid it.",
    "failed": "{} was never paid: the bank declined it.",
    "set_aside": "{} is not in dollars, and waits for the owner to value it.",
}
LEDGER_ACCOUNT: Final = {
    "tips": "Tips",
    "sales": "Credits spent",
    "held": "Credits held for open orders",
    "credits": "Credits not yet spent",
    "owed": "Credits that were spent, and whose payment was then taken back",
    "unclaimed": "Payments that nobody has claimed",
}


def in_currency(minor_units: int, currency: str) -> str:
    digits = 0 if currency in _ZERO_DECIMAL else 3 if currency in _THREE_DECIMAL else 2
    whole, fraction = divmod(minor_units, 10**digits)
    return f"{whole:,}{f'.{fraction:0{digits}}' if digits else ''} {currency.upper()}"


def amount(micros: int, *, plus: bool = False) -> str:
    sign = "\N{MINUS SIGN}" if micros < 0 else "+" if plus else ""
    return sign + exact_dollars(abs(micros))


def rounded(micros: int) -> str:
    return ("\N{MINUS SIGN}" if micros < 0 else "") + dollars(abs(micros))


def runway(view: Runway) -> str:
    if view.days is None:
        return "The mind has spent nothing in the last week, so its runway has no end."
    if view.left_micros <= 0:
        return "The runway is used up, and the owner is paying the difference."
    days = counted(view.days, "day") if view.days else "Less than a day"
    return f"{days} of runway: {dollars(view.left_micros)}, at {dollars(view.daily_micros)} a day."


def hunger(view: Runway) -> str | None:
    if not view.hungry:
        return None
    left = counted(view.days, "day") if view.days else "less than a day"
    return f"The mind is hungry: it has {left if view.left_micros > 0 else 'no days'} of runway."


def link(view: LinkView) -> str:
    if view.amount_micros is None:
        return "Tip what you like" if view.purpose == "tip" else "Buy credits"
    price = exact_dollars(view.amount_micros)
    return f"Tip {price}" if view.purpose == "tip" else f"Buy {price} of credits"


def movement(view: Movement) -> str:
    if view.order is None:
        return _MOVEMENT[view.event]
    item = ITEM[view.order.item]
    return item if view.event == "order.placed" else f"{_MOVEMENT[view.event]}: {item.lower()}"


def order(view: OrderView) -> str:
    if view.reason:
        why = refusal(view.prohibited) if view.prohibited else REFUND[view.reason]
        return f"{why} The price is back in your balance."
    return "Delivered." if view.state == "delivered" else "Not yet delivered."


def awaited(view: AwaitedPayment) -> str:
    return _AWAITED[view.state].format(f"A payment of {view.amount}")
