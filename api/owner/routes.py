"""Puts the console together."""

from fastapi import FastAPI

from api.access.owner import SignInNeeded
from api.errors import send_to_sign_in
from api.owner import approvals, console, sign_in, temporal_ui, thoughts, upkeep


def add_console(app: FastAPI) -> None:
    for pages in (sign_in, console, approvals, thoughts, upkeep, temporal_ui):
        app.include_router(pages.router, include_in_schema=False)
    app.add_exception_handler(SignInNeeded, send_to_sign_in("/owner/sign-in"))
