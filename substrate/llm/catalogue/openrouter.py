"""Picks from OpenRouter's catalogue, and pins each model to one endpoint at its highest price."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import Annotated, Final, Literal

from pydantic import BaseModel, Field, OnErrorOmit

from contract.errors import InvalidRequest, Unavailable
from contract.vocabulary import Capability
from mind.budget import TOKENS_PER_MTOK
from substrate.llm.catalogue.families import family_of, is_specialised
from substrate.llm.catalogue.reading import fetch
from substrate.llm.catalogue.staffing import FAMILIES_WANTED, named
from substrate.llm.pictures import billed_tokens
from substrate.settings.models import Model, Provider
from substrate.settings.values import Name

_REMEDY: Final = "Check the network, or give another address with --url."
_NEEDED: Final = frozenset({"structured_outputs", "response_format", "max_tokens"})
_OPTIONAL: Final[tuple[Literal["seed", "temperature"], ...]] = ("seed", "temperature")
_LEAST_CONTEXT_TOKENS: Final = 8192
# Makers whose models are widely used come first. Others fill what places are left.
_PREFERRED: Final = (
    "claude",
    "gpt",
    "gemini",
    "deepseek",
    "qwen",
    "mistral",
    "llama",
    "glm",
    "kimi",
)

# A router, whose price is unknown, shows -1.
_UsdPerToken = Annotated[Decimal, Field(ge=0, lt=1)]


class _Rates(BaseModel):
    prompt: _UsdPerToken = Decimal(0)
    completion: _UsdPerToken = Decimal(0)
    internal_reasoning: _UsdPerToken = Decimal(0)
    input_cache_write: _UsdPerToken = Decimal(0)
    request: _UsdPerToken = Decimal(0)
    # For each picture.
    image: _UsdPerToken = Decimal(0)
    min_prompt_tokens: int | None = None


class _Pricing(_Rates):
    prompt: _UsdPerToken
    completion: _UsdPerToken
    overrides: list[_Rates] = []

    @property
    def applying(self) -> list[_Rates]:
        """Rates for long prompts are avoided by keeping the context under them."""
        return [self, *(each for each in self.overrides if each.min_prompt_tokens is None)]


class _Reasoning(BaseModel):
    mandatory: bool = False


class _Architecture(BaseModel):
    input_modalities: list[str] = []


class _Served(BaseModel):
    pricing: _Pricing
    context_length: int
    supported_parameters: list[str]

    @property
    def suits(self) -> bool:
        by_the_token = self.pricing.prompt > 0 and not any(r.request for r in self.pricing.applying)
        roomy = self.context_length >= _LEAST_CONTEXT_TOKENS
        return by_the_token and roomy and _NEEDED.issubset(self.supported_parameters)


class _Listed(_Served):
    id: Name
    created: int = 0
    expiration_date: str | None = None
    hugging_face_id: str | None = None
    reasoning: _Reasoning | None = None
    architecture: _Architecture | None = None

    @property
    def family(self) -> str:
        return family_of(self.id, self.id.partition("/")[0])

    @property
    def is_plain(self) -> bool:
        """Not a variant, an alias that may move, or one that is about to go."""
        passing = ":" in self.id or self.id.startswith(("~", "openrouter/")) or "preview" in self.id
        return not (passing or self.expiration_date or is_specialised(self.id))


class _Endpoint(_Served):
    tag: Name
    status: int = 0

    @property
    def is_sound(self) -> bool:
        """A flex tier is the cheapest, and can take minutes to answer."""
        return self.suits and self.status == 0 and "flex" not in self.tag.split("/")


class _ZeroRetentionEndpoint(BaseModel):
    model_id: str
    tag: str


class _ZeroRetention(BaseModel):
    data: list[OnErrorOmit[_ZeroRetentionEndpoint]]


class _Catalogue(BaseModel):
    data: list[OnErrorOmit[_Listed]]


class _Endpoints(BaseModel):
    endpoints: list[OnErrorOmit[_Endpoint]]


class _EndpointsPage(BaseModel):
    data: _Endpoints


async def offers(
    provider: Provider, wanted: Sequence[str], cost: Callable[[Model], int], ceiling: int
) -> list[Model]:
    """Those named or else, from each family, a recent one whose `cost` is under `ceiling`."""
    catalogue = (await fetch(f"{provider.base_url}/models", _Catalogue, _REMEDY)).data
    listed = {each.id: each for each in catalogue}
    # Such a twin is its sibling run several times over, and bills for tokens past `max_tokens`.
    twins = {name for name in listed if name.endswith("-pro") and name[:-4] in listed}
    if unbounded := sorted(twins.intersection(wanted)):
        raise InvalidRequest(
            f"{unbounded[0]} can bill beyond its limit on tokens, so no cap can hold it.",
            f"Choose {unbounded[0].removesuffix('-pro')}.",
        )
    catalogue = [each for each in catalogue if each.id not in twins]
    pin = partial(_pinned, provider=provider, cost=cost, discreet=await _keeping_no_data(provider))
    if names := named(wanted, list(listed)):
        pinned = await asyncio.gather(*(pin(listed[name]) for name in names))
        if lacking := [name for name, model in zip(names, pinned, strict=True) if model is None]:
            raise InvalidRequest(
                f"No endpoint serves {', '.join(lacking)} by the token with structured output.",
                "Choose another model.",
            )
        return [model for model in pinned if model]
    costs = {e.id: cost(_model(e, e, provider)) for e in catalogue if e.suits and e.is_plain}
    # A cap too small for any model still gets the cheapest ones, and fewer committees.
    cheapest = {listed[name].family: costs[name] for name in sorted(costs, key=lambda n: -costs[n])}
    ceiling = max([ceiling, *sorted(cheapest.values())[:FAMILIES_WANTED]])
    found: list[Model] = []
    for family in dict.fromkeys([*_PREFERRED, *sorted(cheapest, key=cheapest.__getitem__)]):
        kin = [listed[n] for n in costs if listed[n].family == family and costs[n] <= ceiling]
        if kin and len(found) < FAMILIES_WANTED:
            # Price is the catalogue's only sign of strength, and age is the other thing it tells.
            dearest = max(costs[each.id] for each in kin)
            best = max(kin, key=lambda each: (2 * costs[each.id] >= dearest, each.created))
            if (model := await pin(best)) and cost(model) <= 2 * ceiling:
                found.append(model)
    if not found:
        raise InvalidRequest("The catalogue has no model with structured output.", _REMEDY)
    return sorted(found, key=cost, reverse=True)


async def _keeping_no_data(provider: Provider) -> set[tuple[str, str]]:
    """Each such endpoint's model and tag. A gateway like OpenRouter may have no such list."""
    with suppress(Unavailable):
        listed = await fetch(f"{provider.base_url}/endpoints/zdr", _ZeroRetention, _REMEDY)
        return {(each.model_id, each.tag) for each in listed.data}
    return set()


async def _pinned(
    listed: _Listed,
    *,
    provider: Provider,
    cost: Callable[[Model], int],
    discreet: Collection[tuple[str, str]],
) -> Model | None:
    """To the cheapest endpoint that can take a private decision, unless that costs over double."""
    url = f"{provider.base_url}/models/{listed.id}/endpoints"
    endpoints = (await fetch(url, _EndpointsPage, _REMEDY)).data.endpoints
    sound = sorted((_model(listed, e, provider, e.tag) for e in endpoints if e.is_sound), key=cost)
    fit = (
        model
        for model in sound
        if (listed.id, *model.endpoints) in discreet and cost(model) <= 2 * cost(sound[0])
    )
    return next(chain(fit if provider.zero_retention else (), sound), None)


def _model(listed: _Listed, served: _Served, provider: Provider, *endpoints: str) -> Model:
    rates, overrides = served.pricing.applying, served.pricing.overrides
    capabilities: tuple[Capability, ...] = ()
    if listed.reasoning and listed.reasoning.mandatory:
        capabilities = ("always_reasoning",)
    elif "reasoning" in served.supported_parameters:
        capabilities = ("reasoning",)
    takes_pictures = listed.architecture and "image" in listed.architecture.input_modalities
    # A picture is reserved for as tokens, of which half are left to cover any price of its own.
    covered = served.pricing.prompt * billed_tokens(listed.id) / 2
    if takes_pictures and all(each.image <= covered for each in rates):
        capabilities += ("vision",)
    limits = [served.context_length, *(each.min_prompt_tokens or 0 for each in overrides)]
    return Model(
        id=listed.id,
        provider=provider.name,
        family=listed.family,
        roles=("agent",),
        input_usd_per_mtok=_per_mtok(max(max(r.prompt, r.input_cache_write) for r in rates)),
        output_usd_per_mtok=_per_mtok(max(max(r.completion, r.internal_reasoning) for r in rates)),
        context_tokens=max(min(filter(None, limits)), 1024),
        licence_class=None if listed.hugging_face_id else "closed",
        capabilities=capabilities,
        unsupported=tuple(name for name in _OPTIONAL if name not in served.supported_parameters),
        endpoints=endpoints,
    )


def _per_mtok(usd_per_token: Decimal) -> Decimal:
    return Decimal(f"{(usd_per_token * TOKENS_PER_MTOK).normalize():f}")
