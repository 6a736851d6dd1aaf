"""Adds money in to a world that has Stripe settings. Any other has none of these routes."""

from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from api.errors import send_to_sign_in
from api.money import account, buying, public, sign_in
from api.money.access import AccountNeeded
from api.owner import payments
from api.pages.render import OFFERED, Offered
from api.world import World


def add_money(app: FastAPI, world: World) -> None:
    if world.settings.stripe is None:
        return
    app.include_router(public.router)
    pages = [public.pages, payments.router]
    if world.has_accounts:
        app.include_router(account.router)
        app.add_exception_handler(AccountNeeded, send_to_sign_in("/account/sign-in"))
        pages += [sign_in.router, account.pages, buying.pages]
    for router in pages:
        app.include_router(router, include_in_schema=False)


def showing(app: ASGIApp, world: World) -> ASGIApp:
    """Lets every page's frame know, an error's too."""
    if world.settings.stripe is None:
        return app
    offered = Offered(money=True, accounts=world.has_accounts)

    async def with_offers(scope: Scope, receive: Receive, send: Send) -> None:
        token = OFFERED.set(offered)
        try:
            await app(scope, receive, send)
        finally:
            OFFERED.reset(token)

    return with_offers
