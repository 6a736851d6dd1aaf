"""The settings of docs/owning.md: the watchdog, the observer, the heartbeat, messages, sign-in."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from contract.messages import MessageKind
from substrate.settings.values import IssuerAddress, Section, named_apart

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


class Watchdog(Section):
    look_seconds: float = Field(10, ge=0.1, le=3600)
    """How often it looks."""
    outage_seconds: float = Field(120, ge=1, le=10**7)
    """How long a process is gone before [an incident](owning.md#incidents) opens. The models get
    half of that, and the database a quarter."""
    stall_seconds: float = Field(300, ge=1, le=10**7)
    """The same, for a tick that does not move."""
    floor_seconds: float = Field(3600, ge=1, le=10**7)
    """The same, for a mind that has work and finishes none."""
    disk_warning_mb: int = Field(1000, ge=0)
    """The free space under which it warns, unless that is over a fifth of the disk."""
    disk_warning_days: int = Field(7, ge=0, le=3650)
    """It also warns this long before [the disk will be full](recovery.md#disk-space)."""


class Observer(Section):
    enabled: bool = True
    """Whether a model is asked about [troubled queues](queues.md#the-observer)."""
    enforce: bool = False
    """Whether its suggestions are applied. Otherwise they are only recorded."""
    look_seconds: int = Field(120, ge=1, le=86_400)
    """How often the queues are looked at."""


class Heartbeat(Section):
    url_file: str | None = Field(None, repr=False)
    """A file of mode 600 with a monitor's address."""
    seconds: float = Field(60, ge=0.1, le=86_400)
    """How often that is fetched."""


class Messages(Section):
    look_seconds: float = Field(2, ge=0.1, le=3600)
    """How often the log is read for news."""
    quiet_seconds: float = Field(3600, ge=0, le=10**7)
    """For how long repeats are folded together."""
    retry_seconds: float = Field(15, ge=0, le=3600)
    """The first pause after a failed delivery; it doubles, up to an hour."""
    digest_day: Weekday = "monday"
    """The day on which the digest is sent."""
    digest_hour: int = Field(8, ge=0, le=23)
    """Its hour, in UTC."""


class Channel(Section):
    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,40}$")
    """A label."""
    url_file: str = Field(repr=False)
    """A file of mode 600 with an Apprise address."""
    kinds: tuple[MessageKind, ...] = Field(get_args(MessageKind), min_length=1)
    """Of `alert`, `ask`, `digest` and `receipt`."""


Channels = Annotated[tuple[Channel, ...], named_apart("channels")]


class Identity(Section):
    issuer: IssuerAddress
    """The OpenID provider, written exactly as in its tokens."""
    client_id: str = Field(min_length=1, max_length=500)
    """This world's client there."""
    client_secret_file: str = Field(repr=False)
    """A file of mode 600 with that client's secret."""
    owner_subject: str = Field(min_length=1, max_length=255, repr=False)
    """The one subject that the console admits."""
    second_factor: bool = True
    """Whether the owner's token must report one. Some providers, such as Gitea, never do."""
