"""A broker that lives for one command: it tries one agent on one thought."""

import sys

from contract.trial import Trial
from domains.models.service import Broker
from domains.research.trial import try_agent
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from workers.process import database_url, run_process


async def serve(settings: Settings, folders: Folders) -> None:
    trial = Trial.model_validate_json(sys.stdin.read())
    async with (
        Database(database_url(settings)) as database,
        Broker(database, settings, folders) as broker,
    ):
        tried = await try_agent(database, broker, settings, trial)
    print(tried.model_dump_json(), flush=True)


if __name__ == "__main__":
    run_process(serve)
