"""One account's gateway: it listens, runs what came, and posts what is due."""

import asyncio
import time
from typing import Final

from contract.errors import Human42Error, RateLimited
from contract.wording import chat_wording
from domains.chat import inbox, outbox
from domains.chat.connections import note_connection
from domains.chat.handling import handle
from domains.chat.inbox import DurableInbox
from domains.chat.poster import Poster
from domains.chat.routes import ROUTES
from domains.operations.notifications import Notifier
from substrate.chat.connecting import connected
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.db.log import now
from substrate.settings.chat import Account
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings

# Discord revokes a token that opens more than 1,000 sessions in a day.
_LONGEST_REST_SECONDS: Final = 120


class Gateway:
    """It goes on through a pause or a kill, as the console does."""

    def __init__(
        self, database: Database, account: Account, settings: Settings, folders: Folders
    ) -> None:
        self._database = database
        self._account = account
        self._settings = settings
        self._folders = folders
        self._rest_seconds = 0
        # It outlasts a connection, since an outage of the database ends that.
        self._unrecorded: dict[str, str] = {}

    async def serve_chat(self) -> None:
        """For as long as one connection lasts. Of several brokers, one at a time is connected."""
        await asyncio.sleep(self._rest_seconds)
        async with self._database.advisory_lock(self._account.channel) as is_ours:
            if not is_ours:
                return
            await self._note("connecting")
            began = time.monotonic()
            try:
                await self._stay_connected()
            except Exception as raised:
                error = _first_of(raised)
                self._rest_after(error, time.monotonic() - began)
                if not isinstance(error, DatabaseUnavailable):
                    known = isinstance(error, Human42Error)
                    await self._note("failed", str(error) if known else chat_wording.FAULT)
                raise error from None

    async def _stay_connected(self) -> None:
        messages = DurableInbox(self._database, self._account)
        async with (
            connected(self._account, self._folders.home) as adapter,
            asyncio.TaskGroup() as tasks,
        ):
            poster = Poster(
                self._database, self._account, adapter, self._settings, self._unrecorded
            )
            tasks.create_task(adapter.listen(messages))
            tasks.create_task(self._run_messages(messages, poster))
            tasks.create_task(poster.post_answers())
            tasks.create_task(self._tell_owner(poster))

    async def _run_messages(self, messages: DurableInbox, poster: Poster) -> None:
        while True:
            messages.arrived.clear()
            async with self._database.autocommit() as connection:
                message = await inbox.next_message(connection, self._account.platform)
            if message is None:
                await messages.arrived.wait()
                continue
            is_reply = message.from_owner and (message.about or message.thread)
            if is_reply and not ROUTES[message.kind].goes_stale:
                await poster.wait_for_receipts()
            await handle(self._database, message, self._settings, self._folders)
            poster.has_work.set()

    async def _tell_owner(self, poster: Poster) -> None:
        notifier = Notifier(self._database, self._settings, self._folders.home)
        while True:
            await notifier.deliver_by(self._account.channel, poster.tell_owner)
            await asyncio.sleep(self._settings.messages.look_seconds)

    def _rest_after(self, error: BaseException, lasted_seconds: float) -> None:
        doubled = min(2 * self._rest_seconds + 1, _LONGEST_REST_SECONDS)
        # Without the database, the next attempt ends before it reaches the platform.
        is_spared = lasted_seconds > _LONGEST_REST_SECONDS or isinstance(error, DatabaseUnavailable)
        self._rest_seconds = 0 if is_spared else doubled
        if isinstance(error, RateLimited):
            self._rest_seconds = max(self._rest_seconds, error.retry_after_seconds)

    async def _note(self, state: str, failure: str | None = None) -> None:
        async with self._database.transaction() as connection:
            await note_connection(connection, self._account.platform, state, failure)


async def forget_old_chat(database: Database) -> None:
    async with database.transaction() as connection:
        await inbox.forget_old_messages(connection)
        await outbox.forget_old_answers(connection, now() - inbox.REMEMBERED)


def _first_of(error: BaseException) -> BaseException:
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
