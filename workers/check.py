"""A broker that lives for one command: it tries each model's kinds of call, and reports."""

import asyncio
import time

from contract.parameters import ModelCard
from contract.text import cleaned, shortened
from contract.views import CheckedModel
from domains.models.service import Broker
from substrate.db.database import Database
from substrate.llm.failures import NoAnswer
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from workers.process import database_url, run_process

_REPLY_SHOWN_CHARS = 400


async def serve(settings: Settings, folders: Folders) -> None:
    async with (
        Database(database_url(settings)) as database,
        Broker(database, settings, folders) as broker,
    ):

        async def check(model: ModelCard) -> None:
            began, failure = time.monotonic(), None
            try:
                await broker.probe(model, "decisions", every_kind=True)
            except NoAnswer as raised:
                failure = raised
            checked = CheckedModel(
                name=model.name,
                provider=model.provider,
                milliseconds=round(1000 * (time.monotonic() - began)),
                failure=failure and failure.reason,
                call=failure and failure.call,
                reply=shortened(cleaned(failure.reply), _REPLY_SHOWN_CHARS)
                if failure and failure.reply
                else None,
                key_is_unlimited=await broker.key_is_unlimited(model.provider),
            )
            print(checked.model_dump_json(), flush=True)

        async def check_provider(provider: str) -> None:
            # One at a time: a local server holds one model in memory.
            for model in broker.models:
                if model.provider == provider:
                    await check(model)

        await asyncio.gather(*map(check_provider, {model.provider for model in broker.models}))


if __name__ == "__main__":
    run_process(serve)
