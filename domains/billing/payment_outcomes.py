"""What a payer who comes back from Stripe is told."""

from sqlalchemy import case, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.money import UNCLAIMED, PaymentOutcome
from contract.steps import BROKER_QUEUE, ENGINE_QUEUE
from domains.billing.booking import IS_RETURNED
from domains.billing.polling_pace import is_confirming
from domains.billing.polls import read_polling
from domains.billing.tables import checkouts, payments
from domains.world.queries import is_held
from substrate.db.log import now
from substrate.integrations.stripe.facts import payment_id
from substrate.settings.payments import Stripe


async def payment_outcome(
    connection: AsyncConnection, settings: Stripe, session: str, *, has_waited: bool
) -> PaymentOutcome:
    """`session` is the id of Stripe's checkout, if the address had one."""
    payment = payment_id(session)
    if paid := (await connection.execute(select(payments).filter_by(id=payment))).first():
        if paid.reversed_micros == paid.micros:
            return "returned"
        return "unclaimed" if paid.holder == UNCLAIMED else "confirmed"
    state: PaymentOutcome | None = await connection.scalar(
        select(case((IS_RETURNED, "returned"), else_=checkouts.c.state)).where(
            checkouts.c.payment == payment
        )
    )
    if state:
        return state
    held = await is_held(connection, ENGINE_QUEUE, BROKER_QUEUE)
    if held or not is_confirming(await read_polling(connection), settings, now()):
        return "unconfirmable"
    # Left as it is in the link's settings, Stripe's placeholder names no checkout either.
    if not session or "{" in session:
        return "unnamed"
    return "not_found" if has_waited else "confirming"
