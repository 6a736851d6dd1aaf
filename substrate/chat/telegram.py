"""Telegram's Bot API by long polling, through python-telegram-bot."""

import logging
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Final

import telegram as tg
from telegram.request import HTTPXRequest

from contract.errors import Unavailable
from contract.text import Untrusted
from substrate.chat import failures
from substrate.chat.adapter import BUTTONS, Inbound, Inbox, Outbound, Refused
from substrate.chat.blocks import Block, utf16_length
from substrate.chat.pace import Pace
from substrate.chat.requirements import proxy_for, read_token
from substrate.settings.chat import Telegram

_POLL_SECONDS: Final = 25
_REQUEST_SECONDS: Final = 20
_MESSAGE_MAX_UNITS: Final = 4096
_ENTITIES_MAX: Final = 100
_UPDATES: Final = ("message", "callback_query", "message_reaction")
_ENTITY: Final = {"heading": "bold", "quote": "code", "code": "pre"}
_PRIVATE_GAP_SECONDS: Final = 1
_GROUP_GAP_SECONDS: Final = 60 / 20
_OVERALL_GAP_SECONDS: Final = 1 / 30


@asynccontextmanager
async def connect(account: Telegram, home: Path) -> AsyncIterator["TelegramAdapter"]:
    # The client would log each address, which holds the token.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    token = read_token(account, home)
    requests = HTTPXRequest(
        read_timeout=_REQUEST_SECONDS,
        proxy=proxy_for(account.api_url),
        httpx_kwargs={"trust_env": False},
    )
    async with requests:
        with _translated():
            bot = tg.Bot(
                token, f"{account.api_url}/bot", request=requests, get_updates_request=requests
            )
            await bot.initialize()
        yield TelegramAdapter(account, bot)


class TelegramAdapter:
    def __init__(self, account: Telegram, bot: tg.Bot) -> None:
        self._account = account
        self._bot = bot
        self._pace = Pace()
        self.name = f"@{bot.username}"

    async def listen(self, inbox: Inbox) -> None:
        """Telegram keeps an update for a day, or until a poll asks for those after it."""
        offset, seconds = None, 0
        while True:
            with _translated():
                updates = await self._bot.get_updates(
                    offset, timeout=seconds, allowed_updates=_UPDATES
                )
            await inbox.keep([each for update in updates for each in self._read(update)])
            for press in (each.callback_query for each in updates if each.callback_query):
                # This only stops the button's spinner, and is refused for an old press.
                with suppress(tg.error.TelegramError):
                    await press.answer()
            offset, seconds = updates[-1].update_id + 1 if updates else None, _POLL_SECONDS

    async def owners_room(self, preferred: str | None) -> str:
        return self._account.owner

    def fits(self, blocks: Sequence[Block]) -> bool:
        return len(blocks) <= _ENTITIES_MAX and utf16_length(_text(blocks)) <= _MESSAGE_MAX_UNITS

    async def send(self, message: Outbound) -> str:
        is_group = message.room.startswith("-")
        await self._pace.wait(
            message.room, _GROUP_GAP_SECONDS if is_group else _PRIVATE_GAP_SECONDS
        )
        await self._pace.wait("", _OVERALL_GAP_SECONDS)
        buttons = [tg.InlineKeyboardButton(label, callback_data=c) for c, label in BUTTONS.items()]
        reply = message.reply_to and tg.ReplyParameters(
            int(message.reply_to.rpartition(":")[2]), allow_sending_without_reply=True
        )
        with _translated():
            sent = await self._bot.send_message(
                int(message.room),
                _text(message.blocks),
                entities=list(_entities(message.blocks)),
                link_preview_options=tg.LinkPreviewOptions(is_disabled=True),
                message_thread_id=int(message.thread) if message.thread else None,
                reply_parameters=reply or None,
                reply_markup=tg.InlineKeyboardMarkup([buttons]) if message.has_buttons else None,
            )
        return self._id(sent.message_id)

    async def check_room(self, room: str) -> None:
        with _translated():
            await self._bot.get_chat(int(room))

    async def check_listening(self) -> None:
        with _translated():
            if (await self._bot.get_webhook_info()).url:
                raise _taken()
            try:
                await self._bot.get_chat(int(self._account.owner))
            except tg.error.BadRequest:
                raise Refused(
                    "The owner has never written to the bot, or chat.telegram.owner is wrong.",
                    f"While the world runs, send /id to {self.name}, which tells you your id.",
                ) from None

    def _id(self, number: int) -> str:
        """Each bot counts from 1, so another bot's receipts must not match this one's."""
        return f"{self._bot.id}:{number}"

    def _read(self, update: tg.Update) -> Iterator[Inbound]:
        if (message := update.message) and message.from_user and not message.from_user.is_bot:
            yield from self._read_message(message, message.from_user)
        elif (press := update.callback_query) and press.message and press.data in BUTTONS:
            yield Inbound(
                key=f"press/{press.id}",
                room=str(press.message.chat.id),
                author=str(press.from_user.id),
                direct=press.message.chat.type == "private",
                # Telegram does not say when.
                sent_at=datetime.now(UTC),
                message=self._id(press.message.message_id),
                text=Untrusted(f"/{press.data}"),
                about=self._id(press.message.message_id),
            )
        elif (change := update.message_reaction) and change.user:
            for added in set(change.new_reaction) - set(change.old_reaction):
                if isinstance(added, tg.ReactionTypeEmoji):
                    yield Inbound(
                        key=f"reaction/{self._id(update.update_id)}/{added.emoji}",
                        room=str(change.chat.id),
                        author=str(change.user.id),
                        direct=change.chat.type == "private",
                        sent_at=change.date,
                        message=self._id(change.message_id),
                        text=Untrusted(added.emoji),
                        is_reaction=True,
                        about=self._id(change.message_id),
                    )

    def _read_message(self, message: tg.Message, author: tg.User) -> Iterator[Inbound]:
        text = message.text
        if text is None and not message.effective_attachment:
            return
        if text and message.forward_origin:
            # Somebody else wrote it, so it is never a command.
            if message.chat.type != "private":
                return
            text = f"/ask {text}"
        elif text and text.startswith("/"):
            first = text.split()[0]
            command, _, bot = first.partition("@")
            if bot and bot.lower() != self._bot.username.lower():
                return
            text = command + text.removeprefix(first)
        yield Inbound(
            key=f"{message.chat_id}/{self._id(message.message_id)}",
            room=str(message.chat_id),
            author=str(author.id),
            direct=message.chat.type == "private",
            sent_at=message.date,
            message=self._id(message.message_id),
            text=None if text is None else Untrusted(text),
            about=self._id(earlier.message_id) if (earlier := message.reply_to_message) else None,
            thread=str(message.message_thread_id) if message.is_topic_message else None,
        )


def _text(blocks: Sequence[Block]) -> str:
    return "\n".join(block.text for block in blocks)


def _entities(blocks: Sequence[Block]) -> Iterator[tg.MessageEntity]:
    """Styles travel beside the text, so there is no markup for any words to close."""
    offset = 0
    for block in blocks:
        if block.style in _ENTITY:
            yield tg.MessageEntity(_ENTITY[block.style], offset, utf16_length(block.text))
        offset += utf16_length(block.text) + 1


def _taken() -> Unavailable:
    return Unavailable(
        "Another program, or a webhook, takes this bot's messages.",
        "Give this world a bot of its own.",
    )


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except tg.error.RetryAfter as error:
        wait = error.retry_after
        seconds = wait.total_seconds() if isinstance(wait, timedelta) else wait
        raise failures.too_fast("telegram", seconds) from None
    except tg.error.InvalidToken:
        raise failures.bad_token("telegram") from None
    except tg.error.Conflict:
        raise _taken() from None
    except tg.error.ChatMigrated as error:
        raise Refused(
            "Telegram has given that group a new id.", f"List {error.new_chat_id} in its place."
        ) from None
    except (tg.error.BadRequest, tg.error.Forbidden):
        raise Refused(
            "Telegram does not let the bot into that chat.",
            "Add the bot to the group, or open your own chat with it and press Start.",
        ) from None
    except tg.error.TelegramError:
        raise failures.unreachable("telegram") from None
