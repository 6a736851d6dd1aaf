"""Turns every failure into the one error body or, for a browser, a page."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Final
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic.alias_generators import to_camel
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Scope

from api import openai_errors
from api.forms import POSTED
from api.render import page
from contract.errors import ErrorCode, Human42Error, RateLimited, Unauthorized, nearest
from contract.views import ErrorDetail, ErrorView

STATUS_OF: Final[dict[ErrorCode, int]] = {
    "invalid_request": 400,
    "unauthorized": 401,
    "payment_required": 402,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "too_large": 413,
    "refused": 422,
    "rate_limited": 429,
    "internal_error": 500,
    "unavailable": 503,
}
# Declaring the range also keeps FastAPI from describing a 422 body that is never sent.
DOCUMENTED_ERRORS: Final[dict[int | str, dict[str, Any]]] = {
    "4XX": {"model": ErrorView, "description": "The request cannot be served as it is."},
    "5XX": {"model": ErrorView, "description": "The world cannot serve it just now."},
}
SIGNED_OUT_COOKIE: Final = "signed_out"
_PROBLEMS_SHOWN: Final = 3


def error_response(error: Human42Error, scope: Scope | None = None) -> Response:
    if (posted := POSTED.get()) and posted.error is None:
        posted.error = error
    field = next((name for name, told in error.fields.items() if told == str(error)), None)
    return _response(
        scope, STATUS_OF[error.code], error.code, str(error), headers_for(error), field
    )


def headers_for(error: Human42Error) -> dict[str, str]:
    if isinstance(error, Unauthorized):
        return {"WWW-Authenticate": "Bearer"}
    return {"Retry-After": str(error.retry_after_seconds)} if isinstance(error, RateLimited) else {}


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(Human42Error)
    async def ours(request: Request, error: Human42Error) -> Response:
        return error_response(error, request.scope)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        route = request.scope["route"]
        problems = [_explain(problem, route) for problem in error.errors()[:_PROBLEMS_SHOWN]]
        _, *path = error.errors()[0]["loc"]
        field = path[0] if path and isinstance(path[0], str) else None
        return _response(request.scope, 400, "invalid_request", " ".join(problems), field=field)

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        code: ErrorCode = "not_found" if error.status_code == 404 else "invalid_request"
        message = f"{error.detail}. The routes are described at /docs."
        return _response(request.scope, error.status_code, code, message, error.headers)

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> Response:
        message = "Something went wrong here. It has been logged."
        return _response(request.scope, 500, "internal_error", message)


def _explain(problem: dict[str, Any], route: Any) -> str:
    place, *path = problem["loc"]
    if place == "body" and (not path or problem["type"] == "json_invalid"):
        return (
            "The body is not a JSON object. "
            "Send one, with the header Content-Type: application/json."
        )
    name = str(path[0])[:50] if path else place
    is_inner = len(path) > 1 and problem["type"] in ("missing", "extra_forbidden")
    named = f"{str(path[-1])[:50]!a} in {name!a}" if is_inner else ascii(name)
    if problem["type"] != "extra_forbidden":
        return f"{named}: {problem['msg']}."
    if is_inner:
        return f"Unknown field {named}."
    fields = map(to_camel, route.body_field.field_info.annotation.model_fields)
    return f"Unknown field {named}. Did you mean '{nearest(name, fields)}'?"


def _response(
    scope: Scope | None,
    status: int,
    code: ErrorCode,
    message: str,
    headers: Mapping[str, str] | None = None,
    field: str | None = None,
) -> Response:
    if scope and scope["path"].startswith(openai_errors.PATHS):
        return openai_errors.openai_response(status, code, message, field, headers or {})
    browsing = scope and "text/html" in Headers(scope=scope).get("accept", "")
    if scope and browsing and not scope["path"].startswith(("/v1/", "/healthz")):
        facts = {
            "code": code,
            "message": message,
            "path": scope["path"],
            "typed": posted.typed if (posted := POSTED.get()) else [],
        }
        return page("error", status=status, headers=headers, **facts)
    body = ErrorView(error=ErrorDetail(code=code, message=message))
    return JSONResponse(body.wire(), status, headers)


def send_to_sign_in(path: str) -> Callable[[Request, Exception], Awaitable[Response]]:
    """A handler for an error that signing in would mend."""

    async def handle(request: Request, error: Exception) -> Response:
        if not isinstance(error, Unauthorized):
            raise error
        # A form may lead only to this site, so one that was posted gets a page with a link.
        browsing = request.method == "GET" and "text/html" in request.headers.get("accept", "")
        # The provider still knows them, so going Back after signing out would sign them in again.
        if browsing and SIGNED_OUT_COOKIE in request.cookies:
            error = Unauthorized("You are signed out.", "Sign in to see this page.")
        elif browsing:
            return RedirectResponse(f"{path}?{urlencode({'then': request.url.path})}", 303)
        return error_response(error, request.scope)

    return handle
