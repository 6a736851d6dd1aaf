"""The settings of docs/chat.md, and the owner's quiet hours."""

import re
from datetime import datetime, time
from typing import Annotated, Any, ClassVar, Literal, Self, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from contract.errors import nearest
from contract.messages import MessageKind
from substrate.settings.values import SafeAddress, Section

Platform = Literal["telegram", "slack", "discord", "matrix"]


def _an_id(pattern: str, remedy: str, *, upper: bool = False) -> BeforeValidator:
    def read(given: object) -> str:
        written = str(given).strip().upper() if upper else str(given).strip()
        if not re.fullmatch(pattern, written, re.ASCII):
            raise ValueError(remedy)
        return written

    return BeforeValidator(read)


def _listed(given: object) -> object:
    return (given,) if isinstance(given, str | int) else given


_Several = BeforeValidator(_listed)
_TelegramUser = Annotated[str, _an_id(r"\d{1,16}", "write the user's number, not a name")]
_TelegramGroup = Annotated[
    str, _an_id(r"-\d{1,16}", "write the group's number with its minus sign, as -1001234567890")
]
_SlackUser = Annotated[
    str, _an_id(r"[UW](?=.*\d)[A-Z0-9]{2,20}", "write the member ID, as U012AB3CD", upper=True)
]
_SlackChannel = Annotated[
    str, _an_id(r"[CG](?=.*\d)[A-Z0-9]{2,20}", "write the channel's ID, as C012AB3CD", upper=True)
]
_Snowflake = Annotated[
    str, _an_id(r"\d{15,20}", "write the long number that Copy ID gives, not a name")
]
_MatrixUser = Annotated[str, _an_id(r"@[^\s:]+:\S+", "write it as @name:example.org")]
_MatrixRoom = Annotated[
    str, _an_id(r"!\S+", "write the room's internal ID, which begins with !, not an alias")
]


class Account(Section):
    """A bot on one platform."""

    platform: ClassVar[Platform]
    token_file: str
    owner: str
    rooms: tuple[str, ...]
    kinds: tuple[MessageKind, ...]

    @property
    def channel(self) -> str:
        """Its name among the channels of the owner's messages, none of which has a colon."""
        return f"chat:{self.platform}"


class Telegram(Account):
    platform = "telegram"
    token_file: str = Field(repr=False)
    """A file of mode 600 with the bot's token."""
    owner: _TelegramUser
    """Your user id."""
    rooms: Annotated[tuple[_TelegramGroup, ...], _Several] = ()
    """The groups in which others may hand in thoughts."""
    kinds: tuple[MessageKind, ...] = get_args(MessageKind)
    """The [messages](owning.md#messages) that you get there."""
    api_url: SafeAddress = "https://api.telegram.org"
    """Where it calls. Plain HTTP is for loopback only."""


class Slack(Account):
    platform = "slack"
    token_file: str = Field(repr=False)
    """A file of mode 600 with the bot's token, which begins with `xoxb-`."""
    app_token_file: str = Field(repr=False)
    """A file of mode 600 with the app-level token, which begins with `xapp-`."""
    owner: _SlackUser
    """Your member ID."""
    rooms: Annotated[tuple[_SlackChannel, ...], _Several] = ()
    """The channels in which others may hand in thoughts."""
    kinds: tuple[MessageKind, ...] = get_args(MessageKind)
    """The [messages](owning.md#messages) that you get there."""
    api_url: SafeAddress = "https://slack.com/api"
    """Where it calls. Plain HTTP is for loopback only."""


class Discord(Account):
    platform = "discord"
    token_file: str = Field(repr=False)
    """A file of mode 600 with the bot's token."""
    owner: _Snowflake
    """Your user id."""
    rooms: Annotated[tuple[_Snowflake, ...], _Several] = ()
    """The channels and threads in which others may hand in thoughts."""
    kinds: tuple[MessageKind, ...] = get_args(MessageKind)
    """The [messages](owning.md#messages) that you get there."""
    api_url: SafeAddress = "https://discord.com/api/v10"
    """Where it calls. Plain HTTP is for loopback only."""


class Matrix(Account):
    platform = "matrix"
    homeserver: SafeAddress
    """The address of the bot's homeserver. Plain HTTP is for loopback only."""
    token_file: str = Field(repr=False)
    """A file of mode 600 with the access token of an account that is the bot's alone."""
    owner: _MatrixUser
    """Your user id."""
    rooms: Annotated[tuple[_MatrixRoom, ...], _Several] = ()
    """The rooms in which others may hand in thoughts."""
    kinds: tuple[MessageKind, ...] = get_args(MessageKind)
    """The [messages](owning.md#messages) that you get there."""


class Chat(Section):
    stale_minutes: float = Field(10, ge=1, le=10_000)
    """How late a `status`, `pause` or `kill` may arrive, and still be run."""
    telegram: Telegram | None = None
    slack: Slack | None = None
    discord: Discord | None = None
    matrix: Matrix | None = None

    @property
    def accounts(self) -> list[Account]:
        return [each for each in (self.telegram, self.slack, self.discord, self.matrix) if each]


def _time_of_day(given: Any) -> time:
    """The library would read the number 22 as seconds after midnight."""
    found = re.fullmatch(r"(\d\d?)(?::([0-5]\d)(?::00)?)?", str(given).strip(), re.ASCII)
    if not found or int(found[1]) > 24:
        raise ValueError('write it on the 24-hour clock, as "22:30"')
    return time(int(found[1]) % 24, int(found[2] or 0))


def _known_zone(given: str) -> str:
    zones = {name.lower(): name for name in available_timezones()} | {"utc": "UTC"}
    if (wanted := given.strip().lower().replace(" ", "_")) not in zones:
        raise ValueError(f"no time zone has that name. Try '{zones[nearest(wanted, zones)]}'")
    return zones[wanted]


class QuietHours(Section):
    start: Annotated[time, BeforeValidator(_time_of_day)]
    """When they begin each day, such as `"22:00"`."""
    end: Annotated[time, BeforeValidator(_time_of_day)]
    """When they end."""
    timezone: Annotated[str, AfterValidator(_known_zone)] = "UTC"
    """The zone of those times, such as `"Europe/Lisbon"`."""

    @model_validator(mode="after")
    def _has_a_length(self) -> Self:
        if self.start == self.end:
            raise ValueError("start and end are the same time. Change one")
        return self

    def cover(self, at: datetime) -> bool:
        local = at.astimezone(ZoneInfo(self.timezone)).time()
        if self.start < self.end:
            return self.start <= local < self.end
        return not self.end <= local < self.start
