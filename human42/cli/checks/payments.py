"""What `doctor` checks of money in."""

from collections.abc import AsyncIterator, Collection

from contract.figures import counted, moment
from domains.billing.claims import loose_payments, payment_troubles
from domains.billing.polling_pace import LEAST_ALLOWANCE, scheduled_reads
from domains.billing.polls import read_polling
from human42.stack.one_off_workers import run_check
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.payments import Stripe
from substrate.settings.schema import Settings
from workers.findings import Check, failed, note, ok


async def check_stripe(
    settings: Settings, folders: Folders, at_hand: Collection[str]
) -> AsyncIterator[Check]:
    """Needs no running world. The key is read by a broker that lives for just this."""
    if (stripe := settings.stripe) is None:
        return
    if not stripe.links:
        yield note("stripe", "No link is listed, so nobody can pay.")
    if stripe.credit_links and settings.identity is None:
        yield note("stripe", "Credits need accounts, and are not on sale. Set up [identity].")
    if (reads := scheduled_reads(stripe)) > LEAST_ALLOWANCE:
        yield note(
            "stripe",
            f"poll_seconds makes {reads:,} reads a month, and Stripe allows a quiet account "
            f"{LEAST_ALLOWANCE:,}. Raise it.",
        )
    if "broker" in at_hand:
        async for check in run_check("stripe_check", settings, folders):
            yield check


async def check_polling(stripe: Stripe, database: Database) -> AsyncIterator[Check]:
    async with database.snapshot() as connection:
        state = await read_polling(connection)
        loose = await loose_payments(connection)
        troubles = await payment_troubles(connection, stripe)
    for trouble in troubles:
        yield failed("payments", trouble)
    if not troubles and state.read_until:
        yield ok("payments", f"confirmed up to {moment(state.read_until)}")
    elif not troubles:
        yield note("payments", "Stripe has not been read yet.")
    if loose:
        yield note("payments", f"/owner/payments has {counted(len(loose), 'payment')} for you.")
