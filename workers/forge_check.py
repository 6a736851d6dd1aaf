"""A broker that lives for one command: it tries each repository's token, and prints the result."""

import json

from contract.errors import Human42Error
from domains.repositories.access import try_access
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from workers.process import run_process


async def serve(settings: Settings, folders: Folders) -> None:
    for repository in settings.repositories:
        try:
            result, message = "ok", await try_access(repository, folders.home)
        except Human42Error as error:
            result, message = "failed", str(error)
        told = {"name": "repository", "result": result, "message": f"{repository.name}: {message}"}
        print(json.dumps(told), flush=True)


if __name__ == "__main__":
    run_process(serve)
