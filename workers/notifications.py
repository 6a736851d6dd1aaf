"""The broker's loops for the owner: messages, and the heartbeat."""

from collections.abc import Awaitable, Callable, Iterator

from domains.operations.heartbeat import Heartbeat
from domains.operations.notifications import Notifier
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.owning import Channel
from substrate.settings.schema import Settings
from workers.loops import Loop


def notification_loops(database: Database, settings: Settings, folders: Folders) -> Iterator[Loop]:
    """Each channel has a loop of its own, so that one which hangs delays no other."""
    notifier = Notifier(database, settings, folders.home)
    seconds = settings.messages.look_seconds

    def delivering(channel: Channel) -> Callable[[], Awaitable[None]]:
        async def deliver() -> None:
            await notifier.deliver(channel)

        return deliver

    yield Loop(notifier.report, seconds)
    yield from (Loop(delivering(channel), seconds) for channel in settings.channels)
    if url_file := settings.heartbeat.url_file:
        yield Loop(Heartbeat(database, folders.home, url_file).beat, settings.heartbeat.seconds)
