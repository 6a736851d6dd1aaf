"""What every page of the console shares: its frame, its notices and its links into Temporal."""

from typing import Any, Final

from fastapi.responses import HTMLResponse, RedirectResponse

from api.access.owner import NOTICE_COOKIE, PRIVATE, Owner
from api.owner.temporal_ui import upstream_of
from api.render import page
from contract import steps
from domains.world.temporal_links import TemporalLinks
from substrate.settings.setup import TEMPORAL_UI_PATH

# After an action, a cookie names one of these. It is shown once.
NOTICES: Final = {
    "killed": "The mind is stopped.",
    "paused": "The pause has begun.",
    "resumed": "The pause is over.",
    "approved": "The patch is approved. It is merged once a snapshot has been taken. "
    "If another lands first, you are asked again.",
    "accepted": "The proposal's page now says that you accepted it.",
    "commissioned": "It is accepted. If its workload completes, a pull request is opened.",
    "rejected": "It goes no further.",
    "banned": "Its sender is banned, and their waiting thoughts are withdrawn.",
    "unbanned": "Its sender may send thoughts again.",
    "overturned": "The thought is allowed, and goes on. A bar that its refusal led to is lifted.",
    "revived": "The agent comes back before the next tick.",
    "provider": "It is in use again.",
    "stated": "That now counts against the cap, and paid calls may carry on.",
    "assigned": "The payment is now that account's.",
    "unassigned": "The payment is unclaimed again.",
    "valued": "The payment is in the ledger.",
    "tested": "A test is on its way to every channel. Reload to see it arrive.",
}
_NOTICE_SECONDS: Final = 60


def console_page(owner: Owner, name: str, /, **facts: Any) -> HTMLResponse:
    settings = owner.world.settings
    ui = settings.temporal_ui_url or (upstream_of(owner.world) and TEMPORAL_UI_PATH)
    response = page(
        f"owner/{name}",
        headers=PRIVATE,
        tab=name,
        csrf=owner.csrf,
        notice=NOTICES.get(owner.notice),
        temporal=ui and TemporalLinks(ui, settings.temporal_namespace),
        steps=steps,
        **facts,
    )
    if owner.notice:
        response.delete_cookie(NOTICE_COOKIE)
    return response


def back_to(path: str, done: str) -> RedirectResponse:
    response = RedirectResponse(path, 303)
    response.set_cookie(NOTICE_COOKIE, done, _NOTICE_SECONDS, httponly=True)
    return response
