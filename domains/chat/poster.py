"""Sees each answer, and each of the owner's messages, to its room."""

import asyncio
import logging
from contextlib import suppress
from typing import Final

from contract.chain import sha256_hex
from contract.errors import RateLimited, Unavailable
from contract.wording import chat_wording
from domains.chat import offers, outbox, receipts
from domains.chat.quiet_hours import hold_if_asleep
from domains.chat.role import as_chat
from domains.chat.tables import OutboxRow
from domains.chat.views import blocks_of
from domains.operations.notifications import Letter
from substrate.chat.adapter import Adapter, Outbound, Refused
from substrate.chat.blocks import Block, split
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.db.log import now
from substrate.settings.chat import Account
from substrate.settings.schema import Settings
from substrate.waiting import is_set_within

# How soon a result is noticed. An answer that is ready at once does not wait for this.
_LOOK_SECONDS: Final = 1
_RETRY_SECONDS: Final = 5
# discord.py sleeps out a rate limit's window before it returns the message that used it up.
_RECEIPT_SECONDS: Final = 10

_log = logging.getLogger(__name__)


class Poster:
    """A crash in mid-send repeats that part, unless the adapter can tell it by its key."""

    def __init__(
        self,
        database: Database,
        account: Account,
        adapter: Adapter,
        settings: Settings,
        unrecorded: dict[str, str],
    ) -> None:
        """`unrecorded` has, by key, the platform's id of each part that awaits its receipt."""
        self._database = database
        self._account = account
        self._adapter = adapter
        self._settings = settings
        self._unrecorded = unrecorded
        self._began_at = now()
        # The keys of the answers whose last attempt got no reply.
        self._unconfirmed: set[str] = set()
        self._sending_to_owner = asyncio.Lock()
        self.has_work = asyncio.Event()

    async def post_answers(self) -> None:
        busy: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as lanes:
            while True:
                self.has_work.clear()
                busy = {lane: task for lane, task in busy.items() if not task.done()}
                async with self._database.autocommit() as connection:
                    ready = await outbox.ready_lanes(connection, self._account.platform)
                for lane in (each for each in ready if each not in busy):
                    busy[lane] = lanes.create_task(self._drain(lane))
                    busy[lane].add_done_callback(lambda _: self.has_work.set())
                await is_set_within(self.has_work, _LOOK_SECONDS)

    async def tell_owner(self, letter: Letter) -> None:
        """News of something to approve is followed by the thing itself."""
        blocks = [Block("heading", letter.title), Block("text", letter.body)]
        parts = split([*blocks, Block("link", letter.url)], self._adapter.fits)
        room = await self._adapter.owners_room(None)
        for number, part in enumerate(parts):
            key = _key(letter.key, room, number)
            while True:
                try:
                    await self._adapter.send(Outbound(key, room, part, may_repeat=letter.is_retry))
                    break
                except RateLimited as limit:
                    await asyncio.sleep(limit.retry_after_seconds)
        if letter.kind == "ask":
            async with as_chat(self._database) as connection:
                await offers.post_new_offers(connection, self._account.platform)
            self.has_work.set()

    async def wait_for_receipts(self) -> None:
        """A reply can come before the platform has told us the id of what it replies to."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_RECEIPT_SECONDS), self._sending_to_owner:
                pass

    async def _drain(self, lane: str) -> None:
        while True:
            async with self._database.autocommit() as connection:
                answer = await outbox.next_answer(connection, self._account.platform, lane)
            if answer is None:
                return
            try:
                if not await hold_if_asleep(self._database, answer, self._account, self._settings):
                    await self._post(answer)
                self._unconfirmed.discard(answer.key)
            except DatabaseUnavailable:
                raise
            except RateLimited as limit:
                await asyncio.sleep(limit.retry_after_seconds)
            except Unavailable:
                self._unconfirmed.add(answer.key)
                await asyncio.sleep(_RETRY_SECONDS)
            except Exception as error:
                _log.exception("a chat answer was given up", extra={"facts": {"view": answer.view}})
                failure = str(error) if isinstance(error, Refused) else chat_wording.FAULT
                async with self._database.transaction() as connection:
                    await outbox.update_answer(
                        connection, answer, state="abandoned", failure=failure
                    )

    async def _post(self, answer: OutboxRow) -> None:
        async with as_chat(self._database, isolation_level="REPEATABLE READ") as connection:
            blocks = await blocks_of(connection, answer, self._settings.observatory.url)
        parts = split(blocks, self._adapter.fits)
        room = answer.room or ""
        if answer.for_owner:
            room = await self._adapter.owners_room(answer.room)
        reply_to, thread = (answer.reply_to, answer.thread) if room == answer.room else (None, None)
        if answer.view == "offer":
            # An offer begins a thread of its own, in which a reply can only be about it.
            reply_to = thread = None
        if answer.parts_sent >= len(parts):
            async with self._database.transaction() as connection:
                await outbox.update_answer(connection, answer, state="sent")
        may_repeat = answer.at <= self._began_at or answer.key in self._unconfirmed
        for number, part in list(enumerate(parts, 1))[answer.parts_sent :]:
            is_last = number == len(parts)
            key, has_buttons = _key(answer.key, room, number), is_last and answer.view == "offer"
            async with self._sending_to_owner if answer.for_owner else asyncio.Lock():
                sent = self._unrecorded.get(key) or await self._adapter.send(
                    Outbound(key, room, part, reply_to, thread, has_buttons, may_repeat)
                )
                self._unrecorded[key] = sent
                async with self._database.transaction() as connection:
                    await receipts.note_posted(connection, answer, room, sent, is_last=is_last)
                    state = "sent" if is_last else "waiting"
                    await outbox.update_answer(connection, answer, parts_sent=number, state=state)
                del self._unrecorded[key]
            # A part is tried only once those before it are on record.
            may_repeat = False


def _key(name: str, room: str, part: int) -> str:
    return sha256_hex(f"{name}\n{room}\n{part}".encode())
