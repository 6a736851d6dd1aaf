"""Discord's gateway, through discord.py, which also keeps to Discord's rate limits."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Final

import aiohttp
import discord
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from contract.errors import Unavailable
from contract.text import Untrusted
from substrate.chat import failures
from substrate.chat.adapter import BUTTONS, Inbound, Inbox, Outbound, Refused
from substrate.chat.blocks import Block, utf16_length
from substrate.chat.requirements import proxy_for, read_token
from substrate.settings.chat import Discord

_MESSAGE_MAX_UNITS: Final = 2000
_NONCE_MAX_CHARS: Final = 25
_BY_PEOPLE: Final = (discord.MessageType.default, discord.MessageType.reply)
_MEMBER: Final = re.compile(r"<@!?\d+>")

# None is a new session, before which anything may have been missed.
_Arrival = discord.Message | discord.Interaction | discord.RawReactionActionEvent | None


class _Client(discord.Client):
    """Lines events up, so that no position is saved ahead of a message that was missed."""

    def __init__(self, account: Discord) -> None:
        intents = discord.Intents(dm_messages=True, dm_reactions=True)
        # Discord grants the second only on request, and direct messages do without it.
        intents.guild_messages = intents.message_content = bool(account.rooms)
        super().__init__(
            intents=intents,
            proxy=proxy_for(account.api_url),
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
        )
        self.arrived = asyncio.Queue[_Arrival | Unavailable]()

    async def on_connect(self) -> None:
        self.arrived.put_nowait(None)

    async def on_message(self, message: discord.Message) -> None:
        self.arrived.put_nowait(message)

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        self.arrived.put_nowait(interaction)

    async def on_raw_reaction_add(self, reaction: discord.RawReactionActionEvent) -> None:
        self.arrived.put_nowait(reaction)

    async def stay_connected(self) -> None:
        failure = failures.unreachable("discord")
        # The library retries what it can. If its first socket fails, it raises an AttributeError.
        with suppress(Exception):
            try:
                await self.connect()
            except discord.PrivilegedIntentsRequired:
                failure = _no_intent()
        self.arrived.put_nowait(failure)


@asynccontextmanager
async def connect(account: Discord, home: Path) -> AsyncIterator["DiscordAdapter"]:
    token = read_token(account, home)
    # The library keeps both of its addresses in its classes.
    Route.BASE = account.api_url
    async with _Client(account) as client:
        with _translated():
            await client.login(token)
            DiscordWebSocket.DEFAULT_GATEWAY = URL((await client.http.get_bot_gateway())[1])
            direct = await client.create_dm(discord.Object(account.owner))
        yield DiscordAdapter(account, client, str(direct.id))


class DiscordAdapter:
    def __init__(self, account: Discord, client: _Client, direct: str) -> None:
        self._account = account
        self._client = client
        self._owners_room = direct
        self._mention = re.compile(rf"\A\s*<@!?{client.user and client.user.id}>[\s:,!/]*")
        self.name = str(client.user)

    async def listen(self, inbox: Inbox) -> None:
        """Discord repeats nothing for a new session, so each begins by reading the history."""
        connection = asyncio.create_task(self._client.stay_connected())
        try:
            while True:
                if isinstance(arrival := await self._client.arrived.get(), Unavailable):
                    raise arrival
                await self._take(arrival, inbox)
        finally:
            connection.cancel()

    async def owners_room(self, preferred: str | None) -> str:
        return self._owners_room

    def fits(self, blocks: Sequence[Block]) -> bool:
        return utf16_length(_markdown(blocks)) <= _MESSAGE_MAX_UNITS

    async def send(self, message: Outbound) -> str:
        room, view = self._room(message.room), discord.ui.View()
        for command, label in BUTTONS.items() if message.has_buttons else ():
            view.add_item(discord.ui.Button(label=label, custom_id=command))
        # A press is taken from the gateway, so the library need not remember the view.
        view.stop()
        reply = message.reply_to and discord.MessageReference(
            message_id=int(message.reply_to), channel_id=room.id, fail_if_not_exists=False
        )
        with _translated():
            sent = await room.send(
                _markdown(message.blocks),
                reference=reply or None,  # type: ignore[arg-type]
                view=view,
                nonce=message.key[:_NONCE_MAX_CHARS],
                suppress_embeds=True,
            )
        return str(sent.id)

    async def check_room(self, room: str) -> None:
        with _translated():
            await anext(self._room(room).history(limit=1), None)

    async def check_listening(self) -> None:
        flags = self._client.application_flags
        may_read = flags.gateway_message_content or flags.gateway_message_content_limited
        if self._account.rooms and not may_read:
            raise _no_intent()

    def _room(self, room: str) -> discord.PartialMessageable:
        return self._client.get_partial_messageable(int(room))

    async def _take(self, arrival: _Arrival, inbox: Inbox) -> None:
        match arrival:
            case None:
                for room in (self._owners_room, *self._account.rooms):
                    await self._catch_up(room, inbox)
            case discord.Message():
                room = str(arrival.channel.id)
                if found := self._read(
                    arrival, direct=isinstance(arrival.channel, discord.DMChannel)
                ):
                    followed = room in (self._owners_room, *self._account.rooms)
                    await inbox.keep([found], {room: found.message} if followed else None)
            case discord.RawReactionActionEvent():
                # A reaction has no id, and one that is taken off and put back is a new act.
                key = (
                    f"{arrival.message_id}/{arrival.user_id}/{arrival.emoji.name}/{time.time():.0f}"
                )
                place = arrival.channel_id, arrival.user_id, arrival.message_id
                await inbox.keep([self._act(key, *place, arrival.emoji.name, is_reaction=True)])
            case discord.Interaction(message=discord.Message() as card, data=dict() as data):
                if (command := data.get("custom_id")) in BUTTONS:
                    place = arrival.channel_id or 0, arrival.user.id, card.id
                    await inbox.keep([self._act(str(arrival.id), *place, f"/{command}")])
                    # It is refused after three seconds, and the press is kept all the same.
                    with suppress(discord.HTTPException):
                        await arrival.response.defer()

    async def _catch_up(self, room: str, inbox: Inbox) -> None:
        since = await inbox.position(room) or str(discord.utils.time_snowflake(datetime.now(UTC)))
        missed = []
        # If the bot may not read there, `doctor` says so.
        with suppress(Refused), _translated():
            history = self._room(room).history(limit=None, after=discord.Object(since))
            missed = [message async for message in history]
        read = (self._read(message, direct=room == self._owners_room) for message in missed)
        await inbox.keep(list(filter(None, read)), {room: str(missed[-1].id) if missed else since})

    def _read(self, message: discord.Message, *, direct: bool) -> Inbound | None:
        if message.author.bot or message.type not in _BY_PEOPLE:
            return None
        about = message.reference and message.reference.message_id
        readable = message.content and not message.attachments
        # A member's id must not reach a public thought.
        text = _MEMBER.sub("someone", self._mention.sub("!", message.content))
        return Inbound(
            key=str(message.id),
            room=str(message.channel.id),
            author=str(message.author.id),
            direct=direct,
            sent_at=message.created_at,
            message=str(message.id),
            text=Untrusted(text) if readable else None,
            about=str(about) if about else None,
        )

    def _act(
        self, key: str, room: int, user: int, about: int, text: str, *, is_reaction: bool = False
    ) -> Inbound:
        return Inbound(
            key=key,
            room=str(room),
            author=str(user),
            direct=str(room) == self._owners_room,
            sent_at=datetime.now(UTC),
            message=str(about),
            text=Untrusted(text),
            is_reaction=is_reaction,
            about=str(about),
        )


def _markdown(blocks: Sequence[Block]) -> str:
    def written(block: Block) -> str:
        if block.style in ("quote", "code"):
            # A space of no width after each backtick, so that none can close the fence.
            return "```\n{}\n```".format(block.text.replace("`", "`\u200b"))
        if block.style == "link":
            return f"<{block.text}>"
        plain = discord.utils.escape_markdown(block.text, ignore_links=False)
        return f"**{plain}**" if block.style == "heading" else plain

    return "\n".join(map(written, blocks))


def _no_intent() -> Unavailable:
    return Unavailable(
        "Discord does not let the bot read messages in servers.",
        "Turn on Message Content Intent on the bot's page of the developer portal.",
    )


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except discord.LoginFailure:
        raise failures.bad_token("discord") from None
    except discord.HTTPException as error:
        if error.status == 401:
            raise failures.bad_token("discord") from None
        if error.status in (400, 403, 404):
            raise Refused(
                f"Discord answered with error {error.code}.",
                "Check the ids, and that the bot is in your server and may write there.",
            ) from None
        raise failures.unreachable("discord") from None
    except (discord.DiscordException, aiohttp.ClientError, OSError) as error:
        raise failures.unreachable("discord") from error
