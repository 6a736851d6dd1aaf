"""The settings of docs/models.md: which models there are, and where."""

from decimal import Decimal
from ipaddress import ip_address
from typing import Annotated, Final, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    model_validator,
)

from contract.dollars import micros_at_least
from contract.parameters import (
    Prices,
)
from contract.vocabulary import (
    Capability,
    LicenceClass,
    ModelRole,
)
from substrate.settings.values import (
    HostName,
    Name,
    OptionalAddress,
    Section,
    Usd,
    WebAddress,
    is_loopback,
)

ENCODER_PROVIDER: Final = "encoder"
OLLAMA_PORT: Final = 11434

ServerKind = Literal["openai", "anthropic", "gemini", "openrouter", "ollama", "llamacpp", "vllm"]
USUAL_URLS: Final[dict[ServerKind, str]] = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "openrouter": "https://openrouter.ai/api/v1",
}
EmbeddedModelName = Literal["smollm3-3b", "smollm2-1.7b", "smollm2-135m"]


class Licences(Section):
    allowed: tuple[LicenceClass, ...] = get_args(LicenceClass)
    """Of `permissive`, `restricted`, `non_commercial`, `closed` and `unknown`."""
    yearly_revenue_usd: Usd = Decimal(0)
    """Above a model's `commercial_ceiling_usd`, that model is not used."""


class Embedded(Section):
    model: EmbeddedModelName = "smollm3-3b"
    """Or `smollm2-1.7b`, which a first run writes here if less than 4 GB of memory is free. Or
    `smollm2-135m`, which votes at chance and suits only tests."""
    fallback: bool = False
    """Keeps the embedded models beside `[[models]]`, for when no other can be called."""
    port: int = Field(0, ge=0, le=65_535)
    """The embedded model server's port. 0 takes a free one."""
    hub_url: WebAddress = "https://huggingface.co"
    """Where the models are downloaded from."""

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def context_tokens(self) -> int:
        # A token of context takes SmolLM2 nearly three times the memory.
        return 4096 if self.model == "smollm3-3b" else 2048


class Provider(Section):
    name: Name
    """What `[[models]]` call it."""
    base_url: OptionalAddress = ""
    """An OpenAI-compatible server. The address usually ends in `/v1`."""
    hosts: tuple[HostName, ...] = ()
    """Instead of `base_url`, [the hosts](deployment.md#an-inference-host) that dial in for it."""
    kind: ServerKind | None = None
    """Which [profile](models.md#profiles) it is asked by. Unset, the address tells."""
    api_key_file: str | None = None
    """A file of mode 600. No key is taken from the environment."""
    local: bool | None = None
    """Whether it is your own machine, for `--local-only`. Unset, its address and prices tell."""
    zero_retention: bool = True
    """Whether OpenRouter may send a decision only to endpoints that keep no data."""
    concurrency: int = Field(4, ge=1, le=200)
    """Calls at once."""
    timeout_seconds: float = Field(120, gt=0, le=3600)
    """Counted from when a call is sent."""
    load_seconds: float = Field(600, ge=0, le=7200)
    """How long a call may wait for such a host to load its model."""

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if bool(self.base_url) == bool(self.hosts):
            raise ValueError("give either base_url, or the hosts that dial in for it")
        if self.hosts and self.api_key_file:
            raise ValueError(
                "its hosts hold its key. Give them --key-file, and remove api_key_file"
            )
        return self

    @property
    def longest_seconds(self) -> float:
        return self.timeout_seconds + (self.load_seconds if self.hosts else 0)

    @property
    def is_nearby(self) -> bool:
        host = urlsplit(self.base_url).hostname or ""
        try:
            return ip_address(host).is_private
        except ValueError:
            return is_loopback(self.base_url) or bool(self.hosts)

    @property
    def server_kind(self) -> ServerKind:
        """Left unstated, it is told from the address."""
        if self.kind:
            return self.kind
        address = urlsplit(self.base_url)
        for kind, usual in USUAL_URLS.items():
            if f".{address.hostname}".endswith(f".{urlsplit(usual).hostname}"):
                return kind
        return "ollama" if address.port == OLLAMA_PORT else "openai"

    @property
    def api_urls(self) -> list[str]:
        """Where its routes may be, the likeliest first. People leave out `/v1`, or add a route."""
        given = self.base_url.removesuffix("/chat/completions")
        for usual in USUAL_URLS.values():
            if f"{usual}/".startswith(f"{given}/"):
                return [usual]
        return [given] if given.endswith("/v1") else [given, f"{given}/v1"]


class Model(Section):
    id: Name
    """The model's name at its provider."""
    provider: Name
    """The `name` of one of the `[[providers]]`."""
    family: Annotated[Name, AfterValidator(str.lower)]
    """Committees are spread over families."""
    roles: tuple[ModelRole, ...] = Field(min_length=1)
    """Any of [the roles](models.md#roles-and-lineage)."""
    input_usd_per_mtok: Usd | None = None
    """Dollars per million tokens sent. A model without both prices is not used."""
    output_usd_per_mtok: Usd | None = None
    """Dollars per million tokens received."""
    context_tokens: int = Field(8192, ge=1024, le=100_000_000)
    """Prompts are fitted to it before they are sent."""
    licence: str | None = Field(None, max_length=200)
    """Shown in the colophon."""
    licence_class: LicenceClass | None = None
    """Held against `licences.allowed`."""
    commercial_ceiling_usd: Usd | None = None
    """Held against `licences.yearly_revenue_usd`."""
    requests_per_hour: int | None = Field(None, ge=1, le=10**9)
    """The most that it is sent in any hour."""
    capabilities: tuple[Capability, ...] = ()
    """`logprobs` asks it [as a small model](models.md#how-a-small-model-votes). `reasoning` is
    switched off, and `always_reasoning` is given room. A `grader` needs `vision`."""
    unsupported: tuple[Literal["seed", "temperature"], ...] = ()
    """Of `seed` and `temperature`, those to leave out of requests."""
    endpoints: tuple[Name, ...] = ()
    """OpenRouter's tags of the endpoints that may serve it."""
    accuracy: Decimal | None = Field(None, ge=0, le=1)
    """The share of its votes on decisions that are right, which
    [weighs them](decisions.md#confidence). `eval --weigh` writes it."""

    @property
    def prices(self) -> Prices | None:
        if self.input_usd_per_mtok is None or self.output_usd_per_mtok is None:
            return None
        return Prices(
            input_micros_per_mtok=micros_at_least(self.input_usd_per_mtok),
            output_micros_per_mtok=micros_at_least(self.output_usd_per_mtok),
        )
