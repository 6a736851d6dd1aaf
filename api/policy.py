"""What every response tells a browser: run nothing but our own files, and check back for news."""

from typing import Final

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS: Final = {
    "content-security-policy": "; ".join(
        [
            "default-src 'none'",
            *(f"{source} 'self'" for source in ("script-src", "style-src", "img-src")),
            *(f"{target} 'self'" for target in ("connect-src", "form-action")),
            "base-uri 'none'",
            "frame-ancestors 'none'",
            # No script can turn a string into markup, even by mistake.
            "require-trusted-types-for 'script'",
            "trusted-types 'none'",
        ]
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}
POLICY: Final = _HEADERS["content-security-policy"]
# Only the front page can hold a frame, so no other can run the mind's code.
_FRONT_PAGE_HEADERS: Final = _HEADERS | {"content-security-policy": f"{POLICY}; frame-src 'self'"}
# A suggestion that is given back comes on the front page.
_FRONT_PAGE: Final = ("/", "/suggest")


class SecurityHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                policy = _FRONT_PAGE_HEADERS if scope["path"] in _FRONT_PAGE else _HEADERS
                for name, value in policy.items():
                    headers.setdefault(name, value)
            await send(message)

        # Link previews and monitors ask with HEAD. The server leaves out the body by itself.
        asked = {**scope, "method": "GET"} if scope.get("method") == "HEAD" else scope
        await self._app(asked, receive, send_with_policy)
