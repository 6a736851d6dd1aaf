"""Which Payment Links are on offer. None is while its payment could not be confirmed."""

from sqlalchemy.ext.asyncio import AsyncConnection

from contract.money_views import LinkView, Shop
from contract.steps import BROKER_QUEUE, ENGINE_QUEUE
from contract.wording import money_wording
from domains.billing.polling_pace import is_confirming
from domains.billing.polls import read_links, read_polling
from domains.budget.queries import read_budget_snapshot
from domains.world.queries import is_held
from substrate.db.log import now
from substrate.settings.payments import Stripe


async def read_shop(
    connection: AsyncConnection, settings: Stripe, site: str, *, has_accounts: bool
) -> Shop:
    state = await read_polling(connection)
    known = await read_links(connection)
    held = await is_held(connection, ENGINE_QUEUE, BROKER_QUEUE)
    if held or not is_confirming(state, settings, now()):
        return Shop(links=(), notice=money_wording.PAUSED, test_mode=not state.live)
    selling = has_accounts and bool(settings.credit_links)
    plan = (await read_budget_snapshot(connection)).plan
    sold_out = selling and (plan.rung == "hibernation" or not plan.models)
    links = [
        LinkView(purpose=purpose, url=f"{site}/pay/{link}", amount_micros=known[link].amount_micros)
        for link, purpose in settings.links.items()
        if link in known and not known[link].problem
        if purpose == "tip" or (selling and not sold_out)
    ]
    notice = money_wording.NO_CREDITS if sold_out else None
    return Shop(links=links, notice=notice, test_mode=not state.live)
