"""Why something cannot be sold just now. Nothing is sold that the cap cannot serve."""

import asyncio

from sqlalchemy import exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.decisions import Asked, Convened
from contract.errors import Conflict, Human42Error, InvalidRequest, Unavailable
from contract.evidence import Document
from contract.money import ASIDES_PER_THOUGHT
from contract.steps import BROKER_QUEUE, ENGINE_QUEUE
from contract.wording import decision_wording, thought_wording
from domains.billing.tables import orders
from domains.budget.queries import BudgetSnapshot, read_budget_snapshot
from domains.committees.tables import remarks, seats
from domains.decisions.convening import DecisionInput, convene
from domains.decisions.requests import read_candidates
from domains.thoughts.tables import ThoughtRow
from domains.thoughts.waiting import read_outlook
from domains.world.queries import absent_processes, is_held, latest_tick
from mind import allowance
from mind.waiting import hindrance

_NOT_CHARGED = "You were not charged."
_OPEN = orders.c.state == "open"


async def objection_to_front(
    connection: AsyncConnection, thought: ThoughtRow
) -> Human42Error | None:
    if thought.closed_seq is not None or thought.stage == "deliberating":
        return Conflict("The thought is no longer in the queue.", _NOT_CHARGED)
    if thought.hastened_seq is not None:
        return Conflict("The thought is at the front already.", _NOT_CHARGED)
    if hindered := hindrance(thought.stage, await read_outlook(connection)):
        return Unavailable(thought_wording.HINDRANCE[hindered], _NOT_CHARGED)
    budget = await read_budget_snapshot(connection)
    sold = await connection.scalar(select(func.count()).where(_OPEN, orders.c.item == "front"))
    if ((sold or 0) + 1) * budget.plan.worst_committee_micros > _reach_micros(budget):
        return Unavailable("The spending cap has no room for another paid place.", _NOT_CHARGED)
    return None


async def objection_to_remark(
    connection: AsyncConnection, thought: ThoughtRow
) -> Human42Error | None:
    if thought.closed_seq is not None:
        return Conflict("The thought has ended.", _NOT_CHARGED)
    taken = select(func.count()).where(
        orders.c.thought == thought.id, orders.c.item == "remark", _OPEN
    )
    if (await connection.scalar(taken) or 0) >= ASIDES_PER_THOUGHT:
        return Conflict(f"A committee hears {ASIDES_PER_THOUGHT} visitors at most.", _NOT_CHARGED)
    # As for a new thought, since the remark needs a moderator too.
    if hindered := hindrance("moderating", await read_outlook(connection)):
        sitting = thought.stage == "deliberating"
        # A sitting committee's money was set aside when it was seated.
        if not (sitting and hindered == "no_budget" and await _can_moderate(connection)):
            return Unavailable(thought_wording.HINDRANCE[hindered], _NOT_CHARGED)
    if thought.stage == "deliberating":
        if await _has_finished_talking(connection, thought.id):
            return Conflict("The committee has finished its conversation.", _NOT_CHARGED)
    elif not (await read_budget_snapshot(connection)).plan.rounds:
        return Unavailable("Committees vote without a conversation just now.", _NOT_CHARGED)
    return None


async def objection_to_decision(
    connection: AsyncConnection, asked: Asked, documents: list[Document], plans: dict[int, Convened]
) -> Human42Error | None:
    """Seats its committee on paper, with the money that the cap has left for paying callers.

    That is slow, so `plans` keeps the result by the money left, for the check under the log's lock.
    """
    if await is_held(connection, ENGINE_QUEUE, BROKER_QUEUE):
        return Unavailable(thought_wording.HINDRANCE["held"], _NOT_CHARGED)
    if await absent_processes(connection):
        return Unavailable(thought_wording.HINDRANCE["starting"], _NOT_CHARGED)
    budget = await read_budget_snapshot(connection)
    if max(asked.seats or 0, len(asked.agents)) > (most := budget.parameters.committee.seats):
        return InvalidRequest(f"The price is for up to {most} seats.", "Ask for no more.")
    room = min(await decisions_room_micros(connection, budget), asked.max_cost_micros or 0)
    decision_input = DecisionInput(
        asked.model_copy(update={"max_cost_micros": room}),
        documents,
        await read_candidates(connection),
    )
    if room not in plans:
        plans[room] = await asyncio.to_thread(convene, decision_input, budget)
    convened = plans[room]
    if len(convened.seats) > most:
        return InvalidRequest(f"The price is for up to {most} seats.", "Name fewer bad habits.")
    if obstacle := decision_wording.obstacle(convened):
        kind = InvalidRequest if convened.obstacle == "too_long" else Unavailable
        return kind(obstacle, _NOT_CHARGED)
    return None


async def decisions_room_micros(connection: AsyncConnection, budget: BudgetSnapshot) -> int:
    """Half of the decisions' share is kept for the owner. An open order may cost its price."""
    books = budget.books
    theirs = books.caps.sub_cap_micros("decisions") // 2 - books.spent_micros("decisions")
    promised = select(func.sum(orders.c.micros)).where(_OPEN, orders.c.item == "decision")
    room = min(theirs, allowance.allowance_micros(books, "decisions", 0))
    return max(room - int(await connection.scalar(promised) or 0), 0)


def _reach_micros(budget: BudgetSnapshot) -> int:
    """What committees can be given before an order's day is up."""
    books = budget.books
    soon = budget.plan.allowance_micros + allowance.daily_share_micros(books.caps)
    return max(min(soon, allowance.reach_micros(books, "cognition")), 0)


async def _can_moderate(connection: AsyncConnection) -> bool:
    return "moderator" in (await read_outlook(connection)).affordable


async def _has_finished_talking(connection: AsyncConnection, thought: str) -> bool:
    tick = await latest_tick(connection)
    if tick is None or not tick.opened.rounds:
        return True
    seated = seats.c.tick == tick.opened.tick, seats.c.thought == thought
    voting = exists().where(*seated, seats.c.voted_at.is_not(None) | seats.c.blocked.is_not(None))
    last_round = select(func.count()).where(
        remarks.c.tick == tick.opened.tick,
        remarks.c.thought == thought,
        remarks.c.round == tick.opened.rounds,
    )
    all_spoke = last_round.scalar_subquery() >= tick.opened.seats
    return bool(await connection.scalar(select(voting | all_spoke)))
