"""The models that an OpenAI-compatible server lists. Such a list has no prices."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Final

from pydantic import BaseModel, OnErrorOmit

from contract.errors import InvalidRequest, Unavailable
from contract.vocabulary import Capability
from substrate.llm.catalogue.families import family_of, is_specialised
from substrate.llm.catalogue.reading import fetch
from substrate.llm.catalogue.staffing import named
from substrate.settings.models import USUAL_URLS, Model, Provider, ServerKind
from substrate.settings.values import Name

PRICES_AS_OF: Final = "July 2026"
_REMEDY: Final = "Check the key and the network, or give another address with --url."
# Past about this, some hosted models charge more for each token.
_HOSTED_CONTEXT_TOKENS: Final = 128_000
_USUAL_CONTEXT_TOKENS: Final = 8192
_ALWAYS_REASONS: Final = re.compile(r"^(o\d|gpt-[5-9]|gemini-|claude-\w+-[5-9])|gpt-oss|think|-r1")
# These lists do not say which models take pictures.
_SEES: Final = re.compile(r"^(gpt-(4o|4\.1|[5-9])|gemini-|claude-\w+-[4-9])")
_KIND_OF_OWNER: Final[dict[str, ServerKind]] = {"vllm": "vllm", "llamacpp": "llamacpp"}


@dataclass(frozen=True)
class Price:
    """In dollars for a million tokens."""

    read: Decimal
    written: Decimal


@dataclass(frozen=True)
class _Usual:
    id: str
    price: Price
    capabilities: tuple[Capability, ...] = ()


# What is taken when no model is named: each maker's small one, at its list price.
_USUAL: Final[dict[ServerKind, _Usual]] = {
    "openai": _Usual("gpt-5.4-mini", Price(Decimal("0.75"), Decimal("4.5")), ("reasoning",)),
    "anthropic": _Usual("claude-haiku-4-5", Price(Decimal(1), Decimal(5))),
    "gemini": _Usual(
        "gemini-3.1-flash-lite", Price(Decimal("0.25"), Decimal("1.5")), ("always_reasoning",)
    ),
}


class _Meta(BaseModel):
    n_ctx: int | None = None


class _Listed(BaseModel):
    id: Name
    owned_by: str | None = None
    # vLLM's, and llama.cpp's.
    max_model_len: int | None = None
    meta: _Meta | None = None


class _List(BaseModel):
    data: list[OnErrorOmit[_Listed]]


async def offers(
    provider: Provider, key: str | None, wanted: Sequence[str], price: Price | None, *, hosted: bool
) -> tuple[Provider, list[Model]]:
    """Also returns the provider, with the address and kind that its server really has."""
    url, catalogue = await _list_models(provider, key)
    listed = {each.id.removeprefix("models/") if hosted else each.id: each for each in catalogue}
    found = {"base_url": url}
    if kind := _KIND_OF_OWNER.get(catalogue[0].owned_by or "") if catalogue else None:
        found["kind"] = kind
    provider = provider.model_copy(update=found)
    usual = _USUAL[provider.server_kind] if hosted else None
    if usual:
        # Anthropic lists a model under its dated name, and also takes the name without the date.
        listed |= {re.sub(r"-\d{8}$", "", name): each for name, each in listed.items()}
    chatty = [name for name in listed if not is_specialised(name)]
    names = named(wanted or ([usual.id] if usual else []), list(listed)) or chatty
    if not names:
        raise InvalidRequest(f"{url} lists no chat model.", "Name one with --model.")
    return provider, [_model(name, listed[name], provider, price, usual) for name in names]


async def _list_models(provider: Provider, key: str | None) -> tuple[str, list[_Listed]]:
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    if key and provider.server_kind == "anthropic":
        headers = {"x-api-key": key, "anthropic-version": "2023-06-01"}
    # Anthropic's list is paged, at 20 unless told.
    route = "/models?limit=1000" if provider.server_kind == "anthropic" else "/models"
    *likely, last = provider.api_urls
    for url in likely:
        try:
            return url, (await fetch(url + route, _List, _REMEDY, headers=headers)).data
        except Unavailable:
            continue
    return last, (await fetch(last + route, _List, _REMEDY, headers=headers)).data


def _model(
    name: str, listed: _Listed, provider: Provider, price: Price | None, usual: _Usual | None
) -> Model:
    known = usual if usual and usual.id == name else None
    is_own = usual is None and provider.is_nearby and provider.base_url not in USUAL_URLS.values()
    price = price or (known.price if known else Price(Decimal(0), Decimal(0)) if is_own else None)
    if price is None:
        raise InvalidRequest(
            f"The price of {name} is not known, and the cap rests on it.",
            "Give it with --price, as dollars for a million tokens read and written: 1.25/10.",
        )
    capabilities: list[Capability] = list(known.capabilities) if known else []
    if not known and _ALWAYS_REASONS.search(name.lower()):
        capabilities.append("always_reasoning")
    if usual and _SEES.search(name.lower()):
        capabilities.append("vision")
    stated = listed.max_model_len or (listed.meta and listed.meta.n_ctx)
    context = _HOSTED_CONTEXT_TOKENS if usual else stated or _USUAL_CONTEXT_TOKENS
    return Model(
        id=name,
        provider=provider.name,
        family=family_of(name, re.split(r"[-_.:]", name.rpartition("/")[2])[0] or provider.name),
        roles=("agent",),
        input_usd_per_mtok=price.read,
        output_usd_per_mtok=price.written,
        context_tokens=max(context, 1024),
        licence_class="closed" if usual else None,
        capabilities=tuple(capabilities),
    )
