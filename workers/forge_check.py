"""A broker that lives for one command: it tries each repository's token, and prints the result."""

from contract.errors import Human42Error
from domains.repositories.access import try_access
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from workers.findings import failed, ok, tell_doctor
from workers.process import run_process


async def serve(settings: Settings, folders: Folders) -> None:
    for repository in settings.repositories:
        try:
            access = await try_access(repository, folders.home)
            tell_doctor(ok("repository", f"{repository.name}: {access}"))
        except Human42Error as error:
            tell_doctor(failed("repository", f"{repository.name}: {error}"))


if __name__ == "__main__":
    run_process(serve)
