"""Tells every page, an error's too, what this site offers and under which path it is served."""

import re
from http import HTTPStatus

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.render import OFFERED, Offered
from api.world import World

_ORIGIN = re.compile(rb"^https?://[^/]*")
# In each header, the place just before a path on this site.
_BEFORE_A_PATH = {
    b"location": re.compile(rb"^(?=/)"),
    b"refresh": re.compile(rb"(?<=url=)(?=/)"),
    b"set-cookie": re.compile(rb"(?<=Path=)(?:/(?=;|$)|(?=/))"),
}


def without_root(scope: Scope, root: str) -> Scope:
    if root and f"{scope['path']}/".startswith(f"{root}/"):
        return {**scope, "path": scope["path"].removeprefix(root) or "/"}
    return scope


class SiteFrame:
    """The routes know no root path. A proxy may take it off a request, or leave it on."""

    def __init__(self, app: ASGIApp, world: World) -> None:
        self._app = app
        self._root = world.settings.observatory.root_path
        self._offered = Offered(
            money=world.settings.stripe is not None,
            accounts=world.has_accounts,
            identity_provider=world.oidc is not None,
            root_path=self._root,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_under_root(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = message["headers"]
                # Starlette drops a trailing slash by a redirect to a whole address.
                if message["status"] == HTTPStatus.TEMPORARY_REDIRECT:
                    headers = [(name, _ORIGIN.sub(b"", value)) for name, value in headers]
                message["headers"] = [(name, self._rooted(name, value)) for name, value in headers]
            await send(message)

        scope = without_root(scope, self._root)
        token = OFFERED.set(self._offered)
        try:
            await self._app(scope, receive, send_under_root if self._root else send)
        finally:
            OFFERED.reset(token)

    def _rooted(self, name: bytes, value: bytes) -> bytes:
        place = _BEFORE_A_PATH.get(name)
        return place.sub(lambda _: self._root.encode(), value, count=1) if place else value
