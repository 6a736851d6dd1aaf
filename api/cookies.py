"""How every cookie is set, and how a form shows that it came from its session's own page."""

import hmac
from datetime import timedelta

from fastapi import Request, Response

from api.forms import read_form
from api.origin import refuse_other_sites
from api.world import World
from contract.errors import Forbidden


def set_cookie(
    response: Response, world: World, name: str, value: str, life: timedelta, path: str = "/"
) -> None:
    response.set_cookie(
        name,
        value,
        max_age=int(life.total_seconds()),
        path=path,
        secure=world.site.startswith("https:"),
        httponly=True,
        samesite="lax",
    )


def csrf_token(world: World, session: str) -> str:
    """Each form of the session carries this, and no other site can read it."""
    return hmac.new(world.secret.encode(), f"csrf {session}".encode(), "sha256").hexdigest()


async def refuse_forged_form(request: Request, world: World, session: str) -> None:
    if request.method == "GET":
        return
    refuse_other_sites(request, world.site)
    sent = (await read_form(request))["csrf"].encode(errors="replace")
    if not hmac.compare_digest(sent, csrf_token(world, session).encode()):
        raise Forbidden("That form is not from this session.", "Reload its page, and try again.")
