"""Adds money in to a world that has Stripe settings. Any other has none of these routes."""

from fastapi import FastAPI

from api.access.account import AccountNeeded
from api.billing import account, buying, console, public, sign_in
from api.errors import send_to_sign_in
from api.world import World


def add_money(app: FastAPI, world: World) -> None:
    if world.settings.stripe is None:
        return
    app.include_router(public.router)
    pages = [public.pages, console.router]
    if world.has_accounts:
        app.include_router(account.router)
        app.add_exception_handler(AccountNeeded, send_to_sign_in("/account/sign-in"))
        pages += [sign_in.router, account.pages, buying.pages]
    for router in pages:
        app.include_router(router, include_in_schema=False)
