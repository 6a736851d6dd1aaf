"""Keeps another site from acting through a reader's browser."""

from urllib.parse import urlsplit

from fastapi import Request

from contract.errors import Forbidden


def is_from_this_site(request: Request, site: str) -> bool:
    """Programs send neither header."""
    headers = request.headers
    if fetched_from := headers.get("sec-fetch-site"):
        return fetched_from in ("same-origin", "none")
    hosts = headers.get("host"), urlsplit(site).netloc
    return "origin" not in headers or headers["origin"].partition("://")[2] in hosts


def refuse_other_sites(request: Request, site: str) -> None:
    if not is_from_this_site(request, site):
        raise Forbidden("Another site sent this request.", "Send it from this site's own page.")
