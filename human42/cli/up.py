"""`human42 up`."""

import asyncio
import shutil
import signal
from contextlib import suppress
from datetime import datetime
from typing import NoReturn
from urllib.parse import urlsplit

from contract.control import HOLDS
from contract.errors import Human42Error
from contract.wording import deploy_wording
from contract.wording.budget_wording import NEWS_TYPES, news
from contract.wording.control_wording import state
from contract.wording.recovery_wording import unstated
from domains.operations.recovery import paid_calls_wait_since
from domains.world.queries import open_incidents
from human42.cli.access import way_in
from human42.cli.output import Output
from human42.cli.own_ollama import offer_own_ollama
from human42.cli.status_server import answering_status
from human42.cli.stopping import cancel_on_signals
from human42.releases.switching import Switch
from human42.stack.address import Address
from human42.stack.current_release import exec_release, require_fit_to_start
from human42.stack.embedded import preload_examples
from human42.stack.progress import Progress
from human42.stack.world import running_world
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.db.log import EventFilter, now, read_events
from substrate.llm.catalogue.ollama import USUAL_URL
from substrate.settings.folders import Folders
from substrate.settings.loading import load_settings
from substrate.settings.schema import Settings
from substrate.settings.secret_files import require_provider_keys

FIRST_THOUGHT = 'think "Put a free water fountain in every park" --wait'
_NEWS_SECONDS = 2


async def up(out: Output, port: int | None) -> None:
    folders = Folders.from_environment()
    settings = _settings(folders, port)
    if not (settings.models or folders.roster.exists()) and shutil.which("ollama"):
        await offer_own_ollama(out, USUAL_URL)
        settings = _settings(folders, port)
    progress = Progress(out.aside, folders)
    changed = asyncio.Event()

    async def run_once(current: Settings, switch: Switch) -> Settings:
        """Until the settings change or a deploy is accepted. Returns those to start again with."""
        began = now()
        async with (
            running_world(current, folders, progress) as address,
            answering_status(folders, address),
        ):
            await _announce(out, address, folders)
            reloading = asyncio.create_task(_next_settings(changed, folders, address, progress))
            deploying = asyncio.create_task(switch.until_accepted())
            watching = asyncio.gather(
                _tell_news(address, began, progress),
                _until_lowered(current, folders, changed),
                preload_examples(address),
            )
            try:
                await asyncio.wait([reloading, deploying], return_when=asyncio.FIRST_COMPLETED)
                if reloading.done():
                    return reloading.result()
                deploying.result()
                progress.note("Stopping for a deploy…")
                return _on_port(current, urlsplit(address.local_url).port)
            finally:
                for each in (reloading, deploying, watching):
                    each.cancel()
                await asyncio.gather(reloading, deploying, watching, return_exceptions=True)

    async def live() -> NoReturn:
        current = settings
        while True:
            with Switch(current, folders, progress) as switch:
                current = await run_once(current, switch)
                if switch.accepted is None:
                    continue
                ended = await switch.run(switch.accepted)
            progress.note(deploy_wording.state(ended))
            if ended.step == "deployed":
                again = ["up", f"--port={current.observatory.port}", *["--json"] * out.as_json]
                exec_release(folders, ended.release, again, verified=True)

    progress.note(f"Starting the world in {folders.home}")
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, changed.set)
    living = asyncio.create_task(live())
    cancel_on_signals(living)
    with suppress(asyncio.CancelledError):
        await living
    progress.note("The world has stopped. It will carry on from here when it is started again.")


def _settings(folders: Folders, port: int | None) -> Settings:
    return _on_port(load_settings(folders.config), port)


def _on_port(settings: Settings, port: int | None) -> Settings:
    if port is None:
        return settings
    observatory = settings.observatory.model_copy(update={"port": port})
    return settings.model_copy(update={"observatory": observatory})


async def _next_settings(
    changed: asyncio.Event, folders: Folders, address: Address, progress: Progress
) -> Settings:
    """Waits until it is told to read the configuration again, and that is valid."""
    while True:
        await changed.wait()
        changed.clear()
        try:
            settings = _settings(folders, urlsplit(address.local_url).port)
            require_provider_keys(settings, folders.home)
            await asyncio.to_thread(require_fit_to_start, folders)
        except Human42Error as error:
            progress.note(f"The world carries on as it was. {error}")
        else:
            progress.note("Restarting with the new configuration…")
            return settings


async def _until_lowered(settings: Settings, folders: Folders, changed: asyncio.Event) -> None:
    """An owner who lowers a cap and walks away must not be billed up to the old one."""
    caps = settings.budget.caps
    while caps.monthly_micros:
        await asyncio.sleep(_NEWS_SECONDS)
        with suppress(Human42Error, OSError):
            written = load_settings(folders.config).budget
            daily = written.caps.daily_micros
            less_a_day = daily is not None and (
                caps.daily_micros is None or daily < caps.daily_micros
            )
            less_a_month = (
                written.monthly_usd is not None
                and written.caps.monthly_micros < caps.monthly_micros
            )
            if less_a_day or less_a_month:
                return changed.set()


async def _tell_news(address: Address, since: datetime, progress: Progress) -> None:
    async with Database(address.owner_database_url) as database:
        after, wanted = 0, EventFilter(NEWS_TYPES, since=since)
        while True:
            with suppress(DatabaseUnavailable):
                async with database.autocommit() as connection:
                    found = await read_events(connection, wanted, after=after, limit=100)
                for event in found:
                    after = event.seq
                    if sentence := news(event.decoded()):
                        progress.note(sentence)
            await asyncio.sleep(_NEWS_SECONDS)


async def _announce(out: Output, address: Address, folders: Folders) -> None:
    async with Database(address.owner_database_url) as database:
        link = await way_in(database, address)
        async with database.autocommit() as connection:
            holds = [each for each in await open_incidents(connection) if each.kind in HOLDS]
            since = await paid_calls_wait_since(connection)
    places = {
        "Observatory": address.url,
        "Sign in": link,
        "Temporal UI": address.temporal_ui_url,
        "Logs": str(folders.logs),
    }
    if holds:
        out.say("", *map(state, holds))
        out.suggest("Let it carry on with:", "resume")
    if since:
        out.say("", unstated(since))
    out.say("", "The world is running." if holds else "The mind is awake.", "")
    for label, place in places.items():
        if place:
            out.console.print(f"  {label:<12} {place}", soft_wrap=True)
    out.say("", "In a second terminal, hand it a thought:", "")
    out.suggest(" ", FIRST_THOUGHT)
    out.say("", "Ctrl-C stops it.")
    result = {
        "home": str(folders.home),
        "url": address.url,
        "signInUrl": link,
        "temporalAddress": address.temporal_address,
        "temporalUiUrl": address.temporal_ui_url,
    }
    out.done({name: value for name, value in result.items() if value}, [FIRST_THOUGHT, "status"])
