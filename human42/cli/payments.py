"""What `doctor` and `status` say of money in."""

import json
from collections.abc import Collection
from typing import Literal

from rich.text import Text

from contract.figures import counted, moment
from contract.money_views import Runway
from contract.views import BudgetView
from contract.wording import money_wording
from domains.billing.claims import loose_payments, payment_troubles
from domains.billing.polling_pace import LEAST_ALLOWANCE, scheduled_reads
from domains.billing.polls import read_polling
from human42.cli.layout import Entry
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.payments import Stripe
from substrate.settings.schema import Settings

Finding = tuple[Literal["ok", "note", "failed"], str]


async def check_stripe(
    settings: Settings, folders: Folders, at_hand: Collection[str]
) -> list[Finding]:
    """Needs no running world. The key is read by a broker that lives for just this."""
    if settings.stripe is None:
        return []
    findings = _of_settings(settings.stripe, has_accounts=settings.identity is not None)
    if "broker" not in at_hand:
        return findings
    # Imported here, since most worlds take no money.
    from human42.stack.one_off_workers import run_check

    async for line in run_check("stripe_check", settings, folders):
        told = json.loads(line)
        findings.append((told["result"], told["message"]))
    return findings


def _of_settings(stripe: Stripe, *, has_accounts: bool) -> list[Finding]:
    findings: list[Finding] = []
    if not stripe.links:
        findings.append(("note", "No link is listed, so nobody can pay."))
    if stripe.credit_links and not has_accounts:
        findings.append(("note", "Credits need accounts, and are not on sale. Set up [identity]."))
    if (reads := scheduled_reads(stripe)) > LEAST_ALLOWANCE:
        findings.append(
            (
                "note",
                f"poll_seconds makes {reads:,} reads a month, and Stripe allows a quiet account "
                f"{LEAST_ALLOWANCE:,}. Raise it.",
            )
        )
    return findings


async def check_polling(stripe: Stripe, database: Database) -> list[Finding]:
    async with database.snapshot() as connection:
        state = await read_polling(connection)
        loose = await loose_payments(connection)
        troubles = await payment_troubles(connection, stripe)
    findings: list[Finding] = [("failed", trouble) for trouble in troubles]
    if not troubles and state.read_until:
        findings.append(("ok", f"confirmed up to {moment(state.read_until)}"))
    elif not troubles:
        findings.append(("note", "Stripe has not been read yet."))
    if loose:
        findings.append(("note", f"/owner/payments has {counted(len(loose), 'payment')} for you."))
    return findings


def income_entries(budget: BudgetView, runway: Runway) -> list[Entry]:
    return [
        Entry("Income", f"{money_wording.amount(budget.income_micros)} this month"),
        Entry("Runway", Text(money_wording.runway(runway), "red" if runway.hungry else "")),
    ]
