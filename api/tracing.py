"""Times every request, and traces those that change something or fail. Only the route is named."""

import time
from http import HTTPMethod

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from contract import steps
from substrate.telemetry import recording
from substrate.telemetry.places import arrival_place, place_of
from substrate.telemetry.recording import ERROR, Span

_BEGAN = "human42.began"
_LINKED = "human42.linked"


def begins_thought(request: Request, thought: str) -> None:
    """The request's span becomes the root of that thought's trace."""
    request.scope[_BEGAN] = arrival_place(thought)


def leads_to_decision(request: Request, decision: str) -> None:
    request.scope[_LINKED] = place_of(steps.decision_workflow_id(decision))


class RequestTracing:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not recording.is_on():
            return await self._app(scope, receive, send)
        began_ns, status = time.time_ns(), 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting_status)
        finally:
            _record(scope, status, began_ns)


def _record(scope: Scope, status: int, began_ns: int) -> None:
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "_OTHER"
    route = getattr(scope.get("route"), "path", None)
    facts: dict[str, str | int | None] = {
        "http.request.method": method,
        "http.route": route,
        "http.response.status_code": status,
        ERROR: str(status) if status >= 500 else None,
    }
    recording.measure("http.server.request.duration", (time.time_ns() - began_ns) / 1e9, facts)
    if status >= 500 or (route and method not in ("GET", "HEAD")):
        name = f"{method} {route or ''}".strip()
        at = scope.get(_BEGAN)
        link = scope.get(_LINKED)
        recording.mark(Span(name, facts, "server", at=at, link=link, began_ns=began_ns))
