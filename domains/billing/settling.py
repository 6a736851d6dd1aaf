"""Ends each order one way: its price is earned if it was delivered, and otherwise goes back."""

from datetime import timedelta
from typing import Final, Literal

from sqlalchemy import exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.money import DELIVERY_HOURS, HELD, SALES, RefundReason
from contract.vocabulary import ProhibitedClass
from domains.billing.tables import OrderRow, orders
from domains.committees.tables import committees, ticks
from domains.decisions.deliberation import stop_decision
from domains.decisions.tables import decision_acts, decisions
from domains.thoughts.tables import thoughts
from domains.world.queries import latest_tick
from substrate.db.database import Database
from substrate.db.log import EventFilter, Log, appending, now, read_events

Ending = RefundReason | Literal["delivered"]

OPEN_ORDERS: Final = select(orders).where(orders.c.state == "open").order_by(orders.c.seq)
_VERDICTS: Final = [each.event_type for each in (e.IdeaGraduated, e.IdeaAbandoned, e.IdeaAnswered)]


async def settle_orders(database: Database) -> None:
    async with database.snapshot() as connection:
        waiting = (await connection.execute(OPEN_ORDERS)).all()
        ended = [order.id for order in waiting if await _ending(connection, order)]
    for each in ended:
        async with appending(database) as log:
            order = await open_order(log.connection, each)
            if order and (ending := await _ending(log.connection, order)):
                await settle(log, order, ending)


async def open_order(connection: AsyncConnection, order: str) -> OrderRow | None:
    return (await connection.execute(OPEN_ORDERS.where(orders.c.id == order))).first()


async def settle(
    log: Log, order: OrderRow, ending: Ending, prohibited: ProhibitedClass | None = None
) -> None:
    if ending == "slow" and order.item == "front":
        await log.append(e.IdeaUnhastened(thought=order.thought))
    if ending == "slow" and order.decision:
        await stop_decision(log, order.decision, "late")
    held = {"debit": HELD, "amount_micros": order.micros, "order": order.id}
    await log.append(
        e.OrderDelivered(**held, credit=SALES)
        if ending == "delivered"
        else e.OrderRefunded(**held, credit=order.payer, reason=ending, prohibited=prohibited),
        key=f"order/{order.id}/settled",
    )


async def _ending(connection: AsyncConnection, order: OrderRow) -> Ending | None:
    judge = {"front": _of_front, "remark": _of_remark, "decision": _of_decision}[order.item]
    overdue = now() - order.placed_at > timedelta(hours=DELIVERY_HOURS)
    if ending := await judge(connection, order):
        return ending
    return "slow" if overdue and not await _is_being_served(connection, order) else None


async def _is_being_served(connection: AsyncConnection, order: OrderRow) -> bool:
    """Then it is too late to call it off, and its committee's end settles it."""
    if order.item != "front":
        return order.tick is not None
    # A tick that has yet to promote has already read who is at the front.
    choosing = (tick := await latest_tick(connection)) and not (
        tick.triaged or tick.verdicts is not None
    )
    stage = await connection.scalar(select(thoughts.c.stage).filter_by(id=order.thought))
    return bool(choosing) or stage == "deliberating"


async def _of_front(connection: AsyncConnection, order: OrderRow) -> Ending | None:
    if (tick := await _verdict_tick(connection, order)) is None:
        return "unheard" if await _has_closed(connection, order) else None
    # A tick that was open already took no notice of the order.
    opened = await connection.execute(select(ticks.c.opened).where(ticks.c.number == tick))
    return "delivered" if opened.scalar_one()["position"] > order.seq else "not_needed"


async def _of_remark(connection: AsyncConnection, order: OrderRow) -> Ending | None:
    if order.tick is None:
        if await _verdict_tick(connection, order):
            return "too_late"
        return "unheard" if await _has_closed(connection, order) else None
    its = select(committees).filter_by(tick=order.tick, thought=order.thought)
    committee = (await connection.execute(its)).one()
    return "delivered" if committee.revealed else "no_quorum" if committee.voided else None


async def _of_decision(connection: AsyncConnection, order: OrderRow) -> Ending | None:
    if not await connection.scalar(select(decisions.c.closed_at).filter_by(id=order.decision)):
        return None
    revealed = exists().where(
        decision_acts.c.decision == order.decision, decision_acts.c.act.has_key("scores")
    )
    return "delivered" if await connection.scalar(select(revealed)) else "undecided"


async def _verdict_tick(connection: AsyncConnection, order: OrderRow) -> int | None:
    """Of the thought's first verdict since the order."""
    later = EventFilter(_VERDICTS, thought=order.thought)
    verdicts = await read_events(connection, later, after=order.seq, limit=1)
    return int(verdicts[0].payload["tick"]) if verdicts else None


async def _has_closed(connection: AsyncConnection, order: OrderRow) -> bool:
    """Even if it has been opened again since."""
    closed = thoughts.c.closed_seq.is_not(None) | (thoughts.c.opened_seq > order.seq)
    return bool(await connection.scalar(select(closed).where(thoughts.c.id == order.thought)))
