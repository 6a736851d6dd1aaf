"""Takes signed webhooks. A world with no such source has no such route."""

import logging
from typing import Final

from fastapi import APIRouter, FastAPI, Request
from sqlalchemy.ext.asyncio import AsyncConnection

from api.world import TheWorld, World
from contract.errors import Human42Error, NotFound, Unavailable
from contract.sources import Delivered
from contract.text import typed_id
from domains.sources.queries import list_sources
from domains.sources.service import accept_delivery
from substrate.sources.webhooks import read_delivery, verifier

_DELIVERY: Final = {
    "parameters": [
        {"name": f"webhook-{name}", "in": "header", "required": True, "schema": {"type": "string"}}
        for name in ("id", "timestamp", "signature")
    ],
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": {"type": "object"}}},
    },
}

_log = logging.getLogger(__name__)
router = APIRouter(tags=["sources"])


def add_webhooks(app: FastAPI, world: World) -> None:
    if any(source.kind == "webhook" for source in world.settings.sources):
        app.include_router(router)


@router.post("/v1/sources/{name}", status_code=202, openapi_extra=_DELIVERY)
async def deliver(name: str, request: Request, world: TheWorld) -> Delivered:
    """Queues an item that is signed as Standard Webhooks says. A repeat is taken once."""
    listed = {each.name: each for each in world.settings.sources if each.kind == "webhook"}
    if (source := listed.get(typed_id(name))) is None:
        raise NotFound("No webhook has that name.", "Use the name that it has under [[sources]].")
    try:
        webhook = verifier(source, world.folders.home)
    except Human42Error as error:
        # The cause names the owner's files, and the caller may be anyone.
        _log.warning("a source failed", exc_info=error, extra={"facts": {"source": source.name}})
        raise Unavailable("This webhook is not set up.", "Its owner can see why.") from None
    item = read_delivery(source, webhook, request.headers, await request.body())
    async with world.database.transaction() as connection:
        await accept_delivery(connection, source.name, item)
    return Delivered()


async def source_troubles(connection: AsyncConnection, world: World) -> list[str]:
    """For the console."""
    views = await list_sources(connection, world.settings.sources)
    failures = {view.name: view.failure for view in views if view.failure}
    for source in (each for each in world.settings.sources if each.kind == "webhook"):
        try:
            verifier(source, world.folders.home)
        except Human42Error as error:
            failures[source.name] = str(error)
    return [f"The source {name} is failing. {failure}" for name, failure in failures.items()]
