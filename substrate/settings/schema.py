"""Every setting. `make reference` writes docs/configuration.md from the fields' docstrings."""

from collections import Counter
from decimal import Decimal
from typing import Any, Final, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    IPvAnyNetwork,
    model_validator,
)

from contract.dollars import micros_of
from contract.errors import nearest
from contract.parameters import (
    Caps,
    CommitteeRules,
    PoolRules,
    RosterRules,
    Shares,
    StandingRules,
    TriageRules,
)
from contract.vocabulary import (
    EMBEDDED_PROMOTIONS,
    EMBEDDED_PROVIDER,
    EMBEDDED_ROUNDS,
    EMBEDDED_SEATS,
)
from substrate.settings.chat import Chat, QuietHours
from substrate.settings.deploying import Deploying
from substrate.settings.forges import ForgeAccess, Gitea, GitHub, Repositories
from substrate.settings.hosts import TemporalTls
from substrate.settings.models import ENCODER_PROVIDER, Embedded, Licences, Model, Provider
from substrate.settings.owning import Channels, Heartbeat, Identity, Messages, Observer, Watchdog
from substrate.settings.payments import Stripe
from substrate.settings.relays import Relays
from substrate.settings.runner import RunnerSettings
from substrate.settings.sources import Sources
from substrate.settings.tools import ToolServers
from substrate.settings.values import (
    DatabaseAddress,
    HostAndPort,
    Name,
    Section,
    Usd,
    WebAddress,
)
from substrate.settings.workloads import Workloads

_NEAREST_HOST: Final = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # noqa: S104
EMBEDDED_DEFAULTS: Final = {
    "committee": {"seats": EMBEDDED_SEATS, "rounds": EMBEDDED_ROUNDS},
    "pool": {"promotions_per_tick": EMBEDDED_PROMOTIONS},
}


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Budget(Section):
    monthly_usd: Usd | None = None
    """The cap for a UTC month. A paid model needs one."""
    daily_usd: Usd | None = None
    """A further cap for a UTC day."""
    shares: Shares = Shares()
    """[The sub-caps](budget.md#sub-caps-and-pacing), in percent of the monthly cap."""

    @property
    def caps(self) -> Caps:
        daily = None if self.daily_usd is None else micros_of(self.daily_usd)
        return Caps(
            monthly_micros=micros_of(self.monthly_usd or 0),
            daily_micros=daily,
            shares=self.shares,
        )


class Tick(Section):
    min_seconds: float = Field(30, ge=0, le=86_400)
    """The pause between ticks that have nothing new to take up."""
    reconcile_seconds: float = Field(60, ge=1, le=86_400)
    """How often the Mind compares Temporal with the log."""


class Intake(Section):
    visitor_per_minute: int = Field(6, ge=0)
    """Thoughts that one visitor may send in a minute."""
    visitor_waiting: int = Field(3, ge=0)
    """Open thoughts that one visitor may have."""
    visitors_per_address: int = Field(40, ge=1)
    """How many visitors' worth one address may send."""
    all_visitors_per_hour: int = Field(5000, ge=0)
    """Thoughts from all visitors in an hour."""
    awaiting_moderation: int = Field(500, ge=0)
    """The backlog at which visitors are asked to wait."""
    strikes: int = Field(3, ge=1)
    """Confirmed refusals in a day that bar a visitor."""
    bar_hours: float = Field(24, gt=0, le=720)
    """For how long they are barred."""


class Broker(Section):
    attempts: int = Field(3, ge=1, le=10)
    """Tries per call and model."""
    backoff_seconds: float = Field(0.5, ge=0, le=60)
    """The first pause between tries; it doubles."""
    probe_seconds: float = Field(5, gt=0, le=3600)
    """How often a lost model is looked for."""
    failover_seconds: float = Field(600, ge=0, le=86_400)
    """How long a model that breaks the schema is left out."""


class Decisions(Section):
    wait_minutes: float = Field(30, ge=0, le=1440)
    """For how long a decision [waits out an outage](decisions.md#outages) of its models."""


class Observatory(Section):
    host: str = "127.0.0.1"
    """The address at which the public side listens."""
    port: int = Field(8042, ge=0, le=65_535)
    """Its port."""
    public_url: WebAddress | None = None
    """The address in links, if visitors come by another."""
    connections_per_address: int = Field(300, ge=1)
    """Requests open at once from one address."""
    trusted_proxies: tuple[IPvAnyNetwork, ...] = ()
    """Addresses or networks whose `X-Forwarded-For` is believed."""
    observers: int = Field(2000, ge=0)
    """Live sockets per api process, before newcomers poll."""
    processes: int = Field(1, ge=1, le=64)
    """Api processes."""
    operator: str | None = Field(None, max_length=200)
    """Who runs it, for the privacy, terms and refund pages."""
    contact: str | None = Field(None, max_length=200)
    """How to reach them."""
    privacy: str = Field("", max_length=20_000)
    """Your own words on the privacy page."""
    terms: str = Field("", max_length=20_000)
    """Your own words on the terms page."""

    @property
    def local_url(self) -> str:
        return f"http://{_address(_NEAREST_HOST.get(self.host, self.host), self.port)}"

    @property
    def url(self) -> str:
        return self.public_url or self.local_url

    @property
    def root_path(self) -> str:
        """Empty, unless a proxy serves the site under a path."""
        return urlsplit(self.url).path


class Gate(Section):
    host: str = "127.0.0.1"
    """The address at which other hosts dial in."""
    port: int = Field(0, ge=0, le=65_535)
    """Its port. 0 takes a free one, or 7443 in a deployment."""
    local_runner: bool = True
    """Whether `up` starts a runner of its own."""

    @property
    def address(self) -> str:
        return _address(self.host, self.port)

    @property
    def local_address(self) -> str:
        return _address(_NEAREST_HOST.get(self.host, self.host), self.port)


class Telemetry(Section):
    otlp_url: WebAddress | None = None
    """Where [traces and metrics](monitoring.md) go, over OTLP/HTTP."""
    world: Name = "human42"
    """A label on every metric, to tell this world from others that report to the same place."""
    traced_share: float = Field(1, ge=0, le=1)
    """The share of traces that is kept."""
    export_seconds: float = Field(10, ge=0.1, le=3600)
    """How often they are sent."""


class Daydream(Section):
    enabled: bool = True
    """Whether an idle mind thinks of its own accord."""
    min_seconds: float = Field(600, ge=1, le=10**7)
    """The pause between daydreams."""
    longest_seconds: float = Field(14_400, ge=1, le=10**7)
    """What that pause may grow to on local models."""


class Change(Section):
    attempts: int = Field(3, ge=1, le=20)
    """The implementer's tries at one task."""
    purse_usd: Usd = Decimal(1)
    """What it may spend on one task."""
    least_ticks: int = Field(10, ge=1, le=1_000_000)
    """The shortest wait that a scorecard may set."""
    most_ticks: int = Field(200, ge=1, le=1_000_000)
    """The longest wait that a scorecard may set."""


class S3(Section):
    bucket: Name
    """The bucket."""
    prefix: str = Field("", max_length=500)
    """What each object's name begins with."""
    endpoint_url: WebAddress | None = None
    """The store's address, if it is not Amazon's."""
    region: Name = "us-east-1"
    """The bucket's region."""
    access_key_id: Name
    """The key's id."""
    secret_key_file: str = Field(repr=False)
    """A file of mode 600 with the key's secret."""
    encrypt: bool = True
    """Whether pieces are [encrypted](recovery.md#the-key) before they leave the machine."""


class Snapshots(Section):
    segment_seconds: float = Field(60, ge=0.1, le=86_400)
    """How often changes are [shipped](recovery.md#snapshots)."""
    base_hours: float = Field(24, gt=0, le=10_000)
    """How often a base is taken."""
    keep: int = Field(3, ge=1, le=1000)
    """How many bases are kept."""
    drill_days: float = Field(7, ge=0.0001, le=3650)
    """How often a copy is restored, as a test."""
    archive_days: float = Field(7, ge=0, le=36_500)
    """After how long calls and histories [leave the database](recovery.md#the-archive)."""
    folder: str | None = None
    """A folder for a second copy, best on another disk."""
    s3: S3 | None = None
    """A further copy, in an S3 store."""


class Settings(Section):
    # The log's canonical JSON holds integers exactly only up to 2**53.
    seed: int = Field(42, ge=0, lt=2**53)
    """The source of every draw. It is public."""
    database_url: DatabaseAddress | None = Field(None, repr=False)
    """A PostgreSQL database to use instead of the embedded one. It may be [behind a
    pooler](scaling.md#a-connection-pooler)."""
    owner_database_url: DatabaseAddress | None = Field(None, repr=False)
    """The api's second login, for the owner's routes. `up` fills it in."""
    temporal_address: HostAndPort | None = None
    """`host:port` of a Temporal server to use instead of the embedded one."""
    temporal_namespace: Name = "default"
    """Its namespace. One world to a namespace."""
    temporal_retention_days: int | None = Field(None, ge=1, le=3650)
    """How long Temporal keeps a closed workflow. Left out, 7 days, unless it keeps them longer."""
    temporal_tls: TemporalTls | None = None
    """For a Temporal server that speaks TLS."""
    temporal_api_key_file: str | None = None
    """A file of mode 600 with an API key, as for [Temporal Cloud](deployment.md#temporal-cloud)."""
    temporal_ui_url: WebAddress | None = None
    """Where the console's links into Temporal lead, if to a UI with a sign-in of its own."""
    temporal_ui_upstream: WebAddress | None = None
    """A Temporal UI for the console to show at `/owner/temporal`, as it does the embedded one."""
    drain_seconds: int = Field(5, ge=1, le=3600)
    """How long an api or a broker that is [told to stop](scaling.md#a-rolling-restart) may take to
    finish its requests and calls. Keep it 5 below what its supervisor allows. `up` allows no more
    than the default."""
    budget: Budget = Budget()
    licences: Licences = Licences()
    tick: Tick = Tick()
    intake: Intake = Intake()
    triage: TriageRules = TriageRules()
    pool: PoolRules = PoolRules()
    committee: CommitteeRules = CommitteeRules()
    decisions: Decisions = Decisions()
    standing: StandingRules = StandingRules()
    roster: RosterRules = RosterRules()
    daydream: Daydream = Daydream()
    change: Change = Change()
    workloads: Workloads = Workloads()
    github: GitHub | None = None
    """A [mirror](governance.md#a-mirror-on-github-or-gitea) of the roster, on GitHub."""
    gitea: Gitea | None = None
    """A [mirror](governance.md#a-mirror-on-github-or-gitea) of the roster, on Gitea."""
    repositories: Repositories = ()
    """Where accepted proposals can become [pull requests](repositories.md)."""
    broker: Broker = Broker()
    gate: Gate = Gate()
    runner: RunnerSettings = RunnerSettings()
    telemetry: Telemetry = Telemetry()
    observatory: Observatory = Observatory()
    relays: Relays = Relays()
    snapshots: Snapshots = Snapshots()
    deploy: Deploying = Deploying()
    watchdog: Watchdog = Watchdog()
    observer: Observer = Observer()
    heartbeat: Heartbeat = Heartbeat()
    messages: Messages = Messages()
    channels: Channels = ()
    """Where [messages](owning.md#messages) go."""
    quiet_hours: QuietHours | None = None
    """When [only alerts](owning.md#quiet-hours) are sent to you."""
    chat: Chat = Chat()
    """The bots through which you and others [reach the mind](chat.md)."""
    identity: Identity | None = None
    """Sign-in to [the console](owning.md#signing-in) and [visitors'
    accounts](money.md#accounts)."""
    stripe: Stripe | None = None
    """Without it, nothing of [money in](money.md) shows."""
    tools: ToolServers = ()
    """MCP servers whose [tools](evidence.md#tools) the seats of a decision may call."""
    sources: Sources = ()
    """Feeds, mailboxes, forges and webhooks whose [items become thoughts](sources.md)."""
    embedded: Embedded = Embedded()
    providers: tuple[Provider, ...] = ()
    models: tuple[Model, ...] = ()

    @property
    def uses_embedded_models(self) -> bool:
        return not self.models or self.embedded.fallback

    @property
    def mirrors(self) -> list[ForgeAccess]:
        return [each.access for each in (self.github, self.gitea) if each]

    @model_validator(mode="after")
    def _no_listed_repository_is_a_mirror(self) -> Self:
        mirrors = {each.address.lower() for each in self.mirrors}
        for each in self.repositories:
            if each.access.address.lower() in mirrors:
                raise ValueError(
                    f"The repository '{each.name}' is also the mirror, which merges and pushes to "
                    "its default branch. Give the mirror a repository of its own"
                )
        return self

    @model_validator(mode="before")
    @classmethod
    def _smaller_on_embedded_models(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("models"):
            return given
        return given | {
            name: defaults | given.get(name, {})
            for name, defaults in EMBEDDED_DEFAULTS.items()
            if isinstance(given.get(name, {}), dict)
        }

    @model_validator(mode="after")
    def _models_can_be_called(self) -> Self:
        providers = [provider.name for provider in self.providers]
        pairs = [f"{model.provider}/{model.id}" for model in self.models]
        for name, count in Counter(providers + pairs).items():
            if count > 1:
                raise ValueError(f"'{name}' is listed {count} times. Keep one")
        for name in providers:
            if name in (EMBEDDED_PROVIDER, ENCODER_PROVIDER) or "/" in name:
                raise ValueError(f"A provider cannot be called '{name}'. Choose another name")
        families = {model.id: model.family for model in self.models}
        for model in self.models:
            if model.family != families[model.id]:
                raise ValueError(f"The model '{model.id}' is given two families. Give it one")
            if model.provider not in providers:
                guess = f", or use '{nearest(model.provider, providers)}'" if providers else ""
                raise ValueError(
                    f"The model '{model.id}' names the unknown provider '{model.provider}'. "
                    f"Add it under [[providers]]{guess}"
                )
            if model.prices and not model.prices.free and self.budget.monthly_usd is None:
                raise ValueError(
                    f"The model '{model.id}' costs money, and there is no spending cap. "
                    'Write one: monthly_usd = "20" under [budget]'
                )
        return self
