"""The broker's chores toward the owner: messages, and the heartbeat."""

from collections.abc import Awaitable, Callable, Iterator

from domains.operations.heartbeat import Heartbeat
from domains.operations.notifications import Notifier
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.owning import Channel
from substrate.settings.schema import Settings
from workers.watchdog import Chore


def notification_chores(
    database: Database, settings: Settings, folders: Folders
) -> Iterator[Chore]:
    """Each channel is a chore of its own, so that one which hangs delays no other."""
    notifier = Notifier(database, settings, folders.home)
    seconds = settings.messages.look_seconds

    def delivering(channel: Channel) -> Callable[[], Awaitable[None]]:
        async def deliver() -> None:
            await notifier.deliver(channel)

        return deliver

    yield notifier.report, seconds
    yield from ((delivering(channel), seconds) for channel in settings.channels)
    if url_file := settings.heartbeat.url_file:
        yield Heartbeat(database, folders.home, url_file).beat, settings.heartbeat.seconds
