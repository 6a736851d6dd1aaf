"""`human42 prepare`, and the commands that run one process of the engine's host."""

from human42.cli.layout import Entry
from human42.cli.output import Output
from human42.stack import deployment
from human42.stack.exec_service import exec_service
from human42.stack.progress import Progress
from substrate.db.provision import Role
from substrate.settings.folders import Folders
from substrate.settings.loading import load_settings

_PROCESSES = ("worker engine", "worker broker", "serve", "gate")


async def prepare(out: Output) -> None:
    folders = Folders.from_environment()
    address = await deployment.prepare(load_settings(folders.config), folders, Progress(out.aside))
    out.say(
        Entry("World", str(folders.home)),
        Entry("Site", address.url),
        Entry("Gate", address.gate_address),
        "",
        "It is prepared. Start, or restart, each of these:",
    )
    for command in _PROCESSES:
        out.suggest(" ", command)
    result = {"home": str(folders.home), "url": address.url, "gateAddress": address.gate_address}
    out.done(result, _PROCESSES)


async def run_as(role: Role) -> None:
    folders = Folders.from_environment()
    exec_service(await deployment.process_for(role, load_settings(folders.config), folders))
