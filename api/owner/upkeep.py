"""The console's pages for the money, the roster, and what has gone wrong."""

from datetime import timedelta
from typing import Final

from fastapi import APIRouter
from fastapi.responses import HTMLResponse, RedirectResponse

from api.access.owner import AtConsole
from api.forms import TheForm
from api.owner.pages import back_to, console_page
from api.pages.incidents import DAYS_SHOWN
from api.pages.spend_chart import spend_chart
from contract.dollars import micros_at_least, typed_usd
from domains.budget.model_states import read_suspended, resume_provider
from domains.operations import outbox
from domains.operations.condition import read_condition
from domains.operations.recovery import state_spending
from domains.operations.status import read_status
from domains.roster import service as roster
from domains.roster.queries import list_agents
from domains.world.queries import list_incidents, read_roster_commit
from substrate.db.log import appending, now

_MESSAGES_SHOWN: Final = 30

router = APIRouter(prefix="/owner")


@router.get("/spend")
async def spend_page(owner: AtConsole) -> HTMLResponse:
    async with owner.database.snapshot() as connection:
        view = await read_status(connection)
        suspended = await read_suspended(connection)
    return console_page(
        owner, "spend", view=view, spend=spend_chart(view.budget), suspended=suspended
    )


@router.post("/spend/resume")
async def trust_provider_again(owner: AtConsole, form: TheForm) -> RedirectResponse:
    async with appending(owner.database) as log:
        await resume_provider(log, form["provider"][:200])
    return back_to("/owner/spend", "provider")


@router.post("/spend/state")
async def state_what_was_spent(owner: AtConsole, form: TheForm) -> RedirectResponse:
    async with appending(owner.database) as log:
        await state_spending(log, micros_at_least(typed_usd(form["dollars"])))
    return back_to("/owner/spend", "stated")


@router.get("/roster")
async def roster_page(owner: AtConsole) -> HTMLResponse:
    async with owner.database.snapshot() as connection:
        agents = (await list_agents(connection, archived=True)).agents
        commit = await read_roster_commit(connection)
    by_standing = sorted(agents, key=lambda agent: (-agent.standing, agent.name))
    return console_page(owner, "roster", agents=by_standing, commit=commit)


@router.post("/roster/{name}/revive")
async def revive(name: str, owner: AtConsole) -> RedirectResponse:
    await roster.revive(owner.database, name)
    return back_to("/owner/roster", "revived")


@router.get("/incidents")
async def incidents_page(owner: AtConsole) -> HTMLResponse:
    async with owner.database.snapshot() as connection:
        listed = await list_incidents(connection, now() - timedelta(days=DAYS_SHOWN), now())
        condition = await read_condition(connection)
        messages = await outbox.list_messages(connection, _MESSAGES_SHOWN)
    return console_page(
        owner,
        "incidents",
        listed=listed,
        condition=condition,
        days=DAYS_SHOWN,
        messages=messages,
        channels=owner.world.settings.channels,
    )


@router.post("/incidents/test")
async def try_channels(owner: AtConsole) -> RedirectResponse:
    async with appending(owner.database) as log:
        await outbox.order_test(log)
    return back_to("/owner/incidents", "tested")
