"""A broker on a test's own database, and small things to ask of it."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import datetime, timedelta

from contract.text import Untrusted
from domains.models.service import Broker
from substrate.db.database import Database
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer
from tests.support.store import scripted_settings

# A moderation may write 50 tokens, so at this price its worst case is 30 cents.
THIRTY_CENTS_A_CALL = {"output_usd_per_mtok": "6000"}
PAID = {"model": THIRTY_CENTS_A_CALL, "budget": {"monthly_usd": "100000"}}
ALLOWED = '{"class": "none"}'


@asynccontextmanager
async def brokers(store, provider):
    async with AsyncExitStack() as stack:

        async def make(**given):
            settings = scripted_settings(provider.url, **given)
            await store.found(settings)
            database = Database(store.logins["broker"], connections=5)
            await stack.enter_async_context(database)
            return await stack.enter_async_context(Broker(database, settings, store.folders))

        yield make


def entry(name, family=None, **fields):
    """One of several [[models]] at the scripted provider."""
    first = scripted_settings().models[0].model_dump()
    return first | {"id": name, "family": family or name} | fields


async def moderate(broker, key="key", sub_cap="intake"):
    try:
        return await broker.moderate(
            CallContext(key, "moderator", sub_cap), Untrusted("Plant a park")
        )
    except NoAnswer as failure:
        return failure.reason


async def charges(store):
    recorded = await store.events("call.recorded")
    return [(event.payload["outcome"], event.payload["costMicros"]) for event in recorded]


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


class Clock:
    """Stands in for the wall clock of everything in this process that reads it through the log."""

    def __init__(self, monkeypatch, start):
        self.at = datetime.fromisoformat(start)
        monkeypatch.setattr("substrate.db.log.datetime", self)

    def now(self, zone):
        return self.at

    def advance(self, **span):
        self.at += timedelta(**span)
