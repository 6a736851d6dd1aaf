"""Balances, payments and orders. Every transfer is posted twice, to sum to nothing."""

from typing import Any

from sqlalchemy import Executable, Update
from sqlalchemy.dialects.postgresql import insert

from contract import events as e
from domains.billing.tables import balances, income, orders, payments, postings
from domains.thoughts.tables import update_thought
from substrate.db.projections import Changes, LogPosition, changes


def _post(event: e.Transfer, place: LogPosition, subject: str) -> Changes:
    sides = [
        {"name": event.debit, "micros": -event.amount_micros},
        {"name": event.credit, "micros": event.amount_micros},
    ]
    shared = {"seq": place.seq, "at": place.at, "event": event.event_type, "subject": subject}
    yield postings.insert().values([side | shared for side in sides])
    adding = insert(balances).values(sides)
    yield adding.on_conflict_do_update(
        index_elements=["name"], set_={"micros": balances.c.micros + adding.excluded.micros}
    )


def _count(place: LogPosition, column: str, micros: int) -> Executable:
    row = insert(income).values({"day": place.at.date(), column: micros})
    return row.on_conflict_do_update(
        index_elements=["day"], set_={column: income.c[column] + micros}
    )


def _payment(payment: str, **changed: Any) -> Update:
    return payments.update().where(payments.c.id == payment).values(changed)


def _order(order: str, **changed: Any) -> Update:
    return orders.update().where(orders.c.id == order).values(changed)


@changes.register
def _(event: e.LedgerCredited | e.LedgerValued, place: LogPosition) -> Changes:
    whole = event.whole_micros if isinstance(event, e.LedgerValued) else event.amount_micros
    gone = whole - event.amount_micros
    yield payments.insert().values(
        id=event.payment, at=place.at, holder=event.credit, micros=whole, reversed_micros=gone
    )
    yield _count(place, "tips_micros" if event.purpose == "tip" else "credits_micros", whole)
    if gone:
        yield _count(place, "returned_micros", gone)
    yield from _post(event, place, event.payment)


@changes.register
def _(event: e.LedgerClaimed | e.LedgerUnclaimed, place: LogPosition) -> Changes:
    yield _payment(event.payment, holder=event.credit)
    yield from _post(event, place, event.payment)


@changes.register
def _(event: e.LedgerReversed | e.LedgerReinstated, place: LogPosition) -> Changes:
    micros = event.amount_micros if isinstance(event, e.LedgerReversed) else -event.amount_micros
    yield _payment(event.payment, reversed_micros=payments.c.reversed_micros + micros)
    yield _count(place, "returned_micros", micros)
    yield from _post(event, place, event.payment)


@changes.register
def _(event: e.PaymentSetAside | e.FundsStated | e.AsideRedacted, place: LogPosition) -> Changes:
    yield from ()


@changes.register
def _(event: e.OrderPlaced, place: LogPosition) -> Changes:
    yield orders.insert().values(
        id=event.order,
        seq=place.seq,
        payer=event.debit,
        item=event.item,
        micros=event.amount_micros,
        placed_at=place.at,
        thought=event.thought,
        decision=event.decision,
        text_id=event.text and event.text.id,
        text_digest=event.text and event.text.digest,
    )
    yield from _post(event, place, event.order)


@changes.register
def _(event: e.OrderDelivered, place: LogPosition) -> Changes:
    yield _order(event.order, state="delivered")
    yield from _post(event, place, event.order)


@changes.register
def _(event: e.OrderRefunded, place: LogPosition) -> Changes:
    yield _order(event.order, state="refunded", reason=event.reason, prohibited=event.prohibited)
    yield from _post(event, place, event.order)


@changes.register
def _(event: e.IdeaHastened, place: LogPosition) -> Changes:
    yield update_thought(event.thought, hastened_seq=place.seq)


@changes.register
def _(event: e.IdeaUnhastened, place: LogPosition) -> Changes:
    yield update_thought(event.thought, hastened_seq=None)


@changes.register
def _(event: e.AsideAllowed, place: LogPosition) -> Changes:
    yield _order(event.order, allowed=True)


@changes.register
def _(event: e.AsideRelayed, place: LogPosition) -> Changes:
    yield _order(
        event.order, tick=event.tick, round=event.round, relayed_seq=place.seq, relayed_at=place.at
    )
