"""What holds for every form: it is acted on once, and if it is refused, nothing typed is lost."""

import asyncio
import json
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import PurePosixPath
from typing import Final, Protocol

from fastapi import Request, Response
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.errors import STATUS_OF, error_response, headers_for
from api.forms import FILES_TYPE, POSTED, Posted, read_form
from api.origin import is_from_this_site
from api.world import World
from contract.chain import sha256_hex
from contract.errors import Conflict, InvalidRequest
from contract.relay import PUBLIC_FORMS, RELAYED
from contract.wording import relay_wording
from substrate.db.columns import Json, table
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.log import now

FORM_TYPE: Final = "application/x-www-form-urlencoded"


class _FormAnswerRow(Protocol):
    digest: str
    headers: Json
    at: datetime


_ANSWERS: Final = table("form_answers", _FormAnswerRow)
_REMEMBERED_FOR: Final = timedelta(days=1)
# After this, the process that took the first sending is taken to have died.
_PATIENCE: Final = timedelta(seconds=30)
_LOOK_SECONDS: Final = 0.1
_DEEPEST_ACTION: Final = 5


def is_form(scope: Scope) -> bool:
    if scope["type"] != "http" or scope["method"] != "POST" or scope["path"].startswith("/v1/"):
        return False
    return Request(scope).headers.get("content-type", "").startswith((FORM_TYPE, FILES_TYPE))


def _is_relayed(scope: Scope) -> bool:
    return scope["path"] in PUBLIC_FORMS and scope["query_string"] == RELAYED.encode()


class FormPosts:
    """Each form carries a random `once`, so two requests with one body are one sending."""

    def __init__(self, app: ASGIApp, world: World) -> None:
        self._app = app
        self._world = world

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        relayed = is_form(scope) and _is_relayed(scope)
        if not (
            relayed or (is_form(scope) and is_from_this_site(Request(scope), self._world.site))
        ):
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        body = await request.body()
        try:
            fields = await read_form(request)
        except InvalidRequest as error:
            return await error_response(error, scope)(scope, receive, send)
        finally:
            await request.close()
        token = POSTED.set(posted := Posted(scope["path"], dict(fields)))
        try:
            if relayed:
                response = await self._offer_to_send(scope, posted)
            else:
                response = await self._once(scope, body, posted)
                if posted.error:
                    response = await self._page_again(scope, posted) or response
        finally:
            POSTED.reset(token)
        await response(scope, receive, send)

    async def _offer_to_send(self, scope: Scope, posted: Posted) -> Response:
        """Nothing is acted on: any site can send this, and it may come without the cookie."""
        # A signature is given only on this site's own page.
        posted.fields = {name: words for name, words in posted.fields.items() if name != "sign_off"}
        posted.error = error = Conflict(relay_wording.ARRIVED, relay_wording.SEND_HERE)
        if not (page := await self._page_again(scope, posted)):
            return error_response(error, scope)
        page.status_code = 200
        return page

    async def _once(self, scope: Scope, body: bytes, posted: Posted) -> Response:
        # Of the fields and not the body, since a browser divides one with files anew each time.
        digest = sha256_hex(json.dumps([posted.action, posted.fields]).encode())
        claimed = False
        # Without the database the route fails too, and says so in its own way.
        with suppress(DatabaseUnavailable):
            while posted.fields.get("once") and not (claimed := await self._claim(digest)):
                if first := await self._first_answer(digest):
                    return first
                await asyncio.sleep(_LOOK_SECONDS)
        response = None
        try:
            response = await self._ask(scope, body)
            return response
        finally:
            if claimed:
                with suppress(DatabaseUnavailable):
                    await self._remember(digest, response)

    async def _claim(self, digest: str) -> bool:
        abandoned = _ANSWERS.c.headers.is_(None) & (_ANSWERS.c.at < now() - _PATIENCE)
        claiming = insert(_ANSWERS).values(digest=digest, at=now())
        claiming = claiming.on_conflict_do_update(
            index_elements=["digest"], set_={"at": now()}, where=abandoned
        )
        async with self._world.database.autocommit() as connection:
            return bool(await connection.scalar(claiming.returning(_ANSWERS.c.digest)))

    async def _first_answer(self, digest: str) -> Response | None:
        async with self._world.database.autocommit() as connection:
            headers = await connection.scalar(select(_ANSWERS.c.headers).filter_by(digest=digest))
        if headers is None:
            return None
        response = Response(status_code=303)
        response.raw_headers = [(name.encode(), value.encode()) for name, value in headers]
        return response

    async def _remember(self, digest: str, response: Response | None) -> None:
        """Only a redirect says that it was done. A page, such as a new key's, is never stored."""
        its = _ANSWERS.c.digest == digest
        async with self._world.database.autocommit() as connection:
            if response and response.status_code == 303:
                headers = response.headers.items()
                await connection.execute(_ANSWERS.update().where(its).values(headers=headers))
                its = _ANSWERS.c.at < now() - _REMEMBERED_FOR
            await connection.execute(_ANSWERS.delete().where(its))

    async def _page_again(self, scope: Scope, posted: Posted) -> Response | None:
        """The form's page is at its action, or somewhere above that."""
        action = PurePosixPath(posted.action)
        for path in (action, *action.parents)[:_DEEPEST_ACTION]:
            asked = {"method": "GET", "path": str(path), "raw_path": None, "query_string": b""}
            page = await self._ask({**scope, **asked}, b"")
            if posted.error and posted.given_back and page.status_code == 200:
                page.status_code = STATUS_OF[posted.error.code]
                page.headers.update(headers_for(posted.error))
                return page
        return None

    async def _ask(self, scope: Scope, body: bytes) -> Response:
        sent: list[Message] = []

        async def receive() -> Message:
            return {"type": "http.request", "body": body}

        async def keep(message: Message) -> None:
            sent.append(message)

        await self._app(scope, receive, keep)
        response = Response(b"".join(each.get("body", b"") for each in sent), sent[0]["status"])
        response.raw_headers = list(sent[0]["headers"])
        return response
