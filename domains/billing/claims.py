"""What waits for the owner: payments with no known payer or not in dollars, and troubles."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Final

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.dollars import micros_of, typed_usd
from contract.errors import Conflict, InvalidRequest, NotFound
from contract.figures import moment
from contract.money import CREDITS_PREFIX, STRIPE, UNCLAIMED, credits_of
from contract.money_views import Movement
from contract.text import printable, typed_id
from contract.wording.money_wording import in_currency
from domains.billing.accounts import read_balance_micros
from domains.billing.booking import IS_RETURNED, holder_for, taken_back_minor_units
from domains.billing.polling_pace import is_confirming
from domains.billing.polls import read_links, read_polling
from domains.billing.tables import accounts, checkouts, payments, postings
from substrate.db.log import Log, now
from substrate.settings.payments import Stripe

_SHOWN: Final = 200
_MOVEMENTS_SHOWN: Final = 20
_VALUE_MAX_USD: Final = 1_000_000
_LEFT: Final = payments.c.micros - payments.c.reversed_micros
_CLAIMS: Final = select(postings.c.subject).filter_by(
    name=UNCLAIMED, event=e.LedgerClaimed.event_type
)
_ASSIGNED: Final = select(payments.c.id, payments.c.holder, _LEFT.label("left_micros")).where(
    payments.c.id.in_(_CLAIMS), payments.c.holder != UNCLAIMED, _LEFT > 0
)


@dataclass(frozen=True)
class LoosePayment:
    """A payment that waits for the owner to assign or value it."""

    payment: str
    # What Stripe's dashboard finds it by.
    stripe_id: str
    amount: str
    opened_at: datetime
    needs_value: bool
    # What assigning it would credit: less its tax, and whatever has been refunded.
    credit_micros: int | None


@dataclass(frozen=True)
class Assignment:
    """A payment that the owner has given to an account."""

    payment: str
    account: str
    micros: int


@dataclass(frozen=True)
class AccountSummary:
    account: str
    # False once it has been deleted.
    is_open: bool
    balance_micros: int
    history: list[Movement]


async def loose_payments(connection: AsyncConnection) -> list[LoosePayment]:
    """Oldest first. One that has been wholly refunded needs nothing more."""
    waiting = (
        select(payments.c.id)
        .where(payments.c.holder == UNCLAIMED)
        .correlate(None)
        .union_all(select(checkouts.c.payment).filter_by(state="set_aside").correlate(None))
    )
    rows = await connection.execute(
        select(checkouts, _LEFT.label("left_micros"))
        .outerjoin(payments, payments.c.id == checkouts.c.payment)
        .where(checkouts.c.payment.in_(waiting), ~IS_RETURNED)
        .order_by(checkouts.c.opened_at, checkouts.c.payment)
        .limit(_SHOWN)
    )
    return [
        LoosePayment(
            row.payment,
            row.payment_intent or row.session,
            in_currency(row.minor_units, row.currency),
            row.opened_at,
            needs_value=row.state == "set_aside",
            credit_micros=row.left_micros,
        )
        for row in rows
    ]


async def payment_troubles(connection: AsyncConnection, settings: Stripe) -> list[str]:
    """What keeps money from coming in, in the owner's terms."""
    state = await read_polling(connection)
    known = await read_links(connection)
    troubles = [f"Payments are paused. {state.failure}"] if state.failure else []
    if state.read_until and not state.failure and not is_confirming(state, settings, now()):
        troubles.append(f"Payments are paused. Stripe was last read at {moment(state.read_until)}.")
    return troubles + [
        f"{link} is not on offer. {known[link].problem}"
        for link in settings.links
        if link in known and known[link].problem
    ]


async def assign(log: Log, payment: str, account: str) -> None:
    connection, wanted = log.connection, typed_id(account)
    unclaimed = select(payments).filter_by(id=printable(payment), holder=UNCLAIMED)
    row = (await connection.execute(unclaimed)).first()
    if row is None or row.reversed_micros == row.micros:
        raise Conflict("That payment is not unclaimed.", "Reload the page.")
    if not await connection.scalar(select(accounts.c.id).where(accounts.c.id == wanted)):
        raise _no_account()
    await log.append(
        e.LedgerClaimed(
            debit=UNCLAIMED,
            credit=credits_of(wanted),
            amount_micros=row.micros - row.reversed_micros,
            payment=row.id,
        )
    )


async def unassign(log: Log, payment: str) -> None:
    """Credits that were spent meanwhile become the account's debt."""
    assigned = _ASSIGNED.where(payments.c.id == printable(payment))
    if (row := (await log.connection.execute(assigned)).first()) is None:
        raise Conflict("That payment is not one that you assigned.", "Reload the page.")
    await log.append(
        e.LedgerUnclaimed(
            debit=row.holder, credit=UNCLAIMED, amount_micros=row.left_micros, payment=row.id
        )
    )


async def assignments(connection: AsyncConnection) -> list[Assignment]:
    """Those that stand, newest payment first."""
    rows = await connection.execute(_ASSIGNED.order_by(payments.c.at.desc()).limit(_SHOWN))
    return [Assignment(r.id, r.holder.removeprefix(CREDITS_PREFIX), r.left_micros) for r in rows]


async def look_up_account(connection: AsyncConnection, typed: str) -> AccountSummary:
    """By its own id, or by Stripe's id for a payment that went to it."""
    typed = printable(typed).strip()
    at_stripe = (checkouts.c.payment_intent == typed) | (checkouts.c.session == typed)
    paid = select(payments.c.holder).join(checkouts, checkouts.c.payment == payments.c.id)
    holder = await connection.scalar(paid.where(at_stripe)) or credits_of(typed.lower())
    account = holder.removeprefix(CREDITS_PREFIX)
    latest = select(postings).filter_by(name=credits_of(account)).order_by(postings.c.seq.desc())
    history = [
        Movement(seq=row.seq, at=row.at, event=row.event, micros=row.micros)
        for row in await connection.execute(latest.limit(_MOVEMENTS_SHOWN))
    ]
    is_open = bool(await connection.scalar(select(accounts.c.id).filter_by(id=account)))
    if not (is_open or history):
        raise _no_account()
    return AccountSummary(account, is_open, await read_balance_micros(connection, account), history)


def _no_account() -> NotFound:
    return NotFound(
        "No account has that id.", "Its holder finds it on their account's page.", field="account"
    )


async def value(log: Log, payment: str, typed: str) -> None:
    """`typed` is what the whole payment came to. Any later refund takes its share of that."""
    connection, micros = log.connection, _micros(typed)
    aside = checkouts.c.payment == printable(payment), checkouts.c.state == "set_aside"
    valued = checkouts.update().where(*aside).values(state="paid").returning(checkouts)
    if (row := (await connection.execute(valued)).first()) is None:
        raise Conflict("That payment is not waiting to be valued.", "Reload the page.")
    taken = min(await taken_back_minor_units(connection, row.payment), row.minor_units)
    if taken == row.minor_units:
        raise Conflict("That payment has been refunded.", "There is nothing to value.")
    await log.append(
        e.LedgerValued(
            debit=STRIPE,
            credit=await holder_for(connection, row.purpose, row.account),
            amount_micros=micros - micros * taken // row.minor_units,
            whole_micros=micros,
            payment=row.payment,
            purpose=row.purpose,
        ),
        key=f"payment/{row.payment}",
    )


def _micros(typed: str) -> int:
    if not Decimal("0.01") <= (usd := typed_usd(typed)) <= _VALUE_MAX_USD:
        raise InvalidRequest(
            "That is not an amount that a payment comes to.",
            f"Give from $0.01 to ${_VALUE_MAX_USD:,}.",
        )
    return micros_of(usd)
