"""The (model, provider) pairs that may be called, and the parameters that the log records."""

from dataclasses import dataclass, replace
from typing import Final

from contract.dollars import MICROS_PER_USD, micros_of
from contract.figures import dollars
from contract.parameters import ModelCard, Parameters, Prices
from contract.vocabulary import EMBEDDED_PROVIDER, THINKING_ROLES, LicenceClass, ModelRole, SubCap
from mind import lineage
from mind.allowance import paced_micros
from mind.budget import THINKING_TOKENS, assessment_micros, committee_micros
from mind.ladder import calls_at_a_time
from mind.routing import first_choices
from substrate.settings.models import ENCODER_PROVIDER, Model, Provider
from substrate.settings.schema import Settings

# Under these, the instructions and the reply leave no room for a thought.
_MIN_TOKENS: Final = 1024
_LEAST_TOKENS: Final[dict[ModelRole, int]] = {"assessor": 2048, "grader": 4096}
# The first is measured, and the others are cautious guesses: see docs/models.md.
_EMBEDDED_ACCURACY_MILLI: Final = {"smollm3-3b": 830, "smollm2-1.7b": 600, "smollm2-135m": 500}
_FREE: Final = Prices(input_micros_per_mtok=0, output_micros_per_mtok=0)
_CLASS_OF_LICENCE: Final[dict[str, LicenceClass]] = {
    "apache-2.0": "permissive",
    "mit": "permissive",
    "bsd-3-clause": "permissive",
    "cc-by-nc-4.0": "non_commercial",
}

# Runs inside the broker's process, not behind an address.
ENCODER: Final = ModelCard(
    id="all-minilm-l6-v2",
    provider=ENCODER_PROVIDER,
    family="minilm",
    roles=("assessor", "moderator"),
    prices=_FREE,
    context_tokens=512,
    licence="apache-2.0",
    licence_class="permissive",
    local=True,
)


@dataclass(frozen=True)
class Pair:
    """A model, and the provider that serves it."""

    card: ModelCard
    provider: Provider
    unsupported: tuple[str, ...] = ()
    endpoints: tuple[str, ...] = ()

    @property
    def is_encoder(self) -> bool:
        return self.card.provider == ENCODER_PROVIDER


def pairs(settings: Settings) -> list[Pair]:
    """In order of preference, each with only the roles that it may really take."""
    providers = {provider.name: provider for provider in settings.providers}
    listed = [
        _pair(card, model, providers[model.provider])
        for model in settings.models
        if (card := card_of(model)) and not licence_bars(card, settings)
    ]
    if settings.uses_embedded_models:
        listed += _embedded_pairs(settings, moderates=not _has_moderator(listed))
    cards = lineage.separated([pair.card for pair in listed])
    return [replace(pair, card=card) for pair, card in zip(listed, cards, strict=True)]


def card_of(model: Model) -> ModelCard | None:
    """None for a model with no price: its worst case is unknown."""
    if model.prices is None:
        return None
    named = _CLASS_OF_LICENCE.get((model.licence or "").lower(), "unknown")
    ceiling = model.commercial_ceiling_usd
    return ModelCard(
        id=model.id,
        provider=model.provider,
        family=model.family,
        roles=tuple(r for r in dict.fromkeys(model.roles) if not lack_for(model, r)),
        prices=model.prices,
        context_tokens=model.context_tokens,
        capabilities=model.capabilities,
        licence=model.licence,
        licence_class=model.licence_class or named,
        commercial_ceiling_micros=None if ceiling is None else micros_of(ceiling),
        requests_per_hour=model.requests_per_hour,
        accuracy_milli=None if model.accuracy is None else round(model.accuracy * 1000),
    )


def licence_bars(card: ModelCard, settings: Settings) -> str | None:
    if card.licence_class not in settings.licences.allowed:
        return f"its licence class, {card.licence_class}, is not allowed"
    ceiling = 0 if card.licence_class == "non_commercial" else card.commercial_ceiling_micros
    if ceiling is not None and settings.licences.yearly_revenue_usd * MICROS_PER_USD > ceiling:
        return "your revenue is above its ceiling for commercial use"
    return None


def parameters(settings: Settings) -> Parameters:
    return Parameters(
        seed=settings.seed,
        triage=settings.triage,
        pool=settings.pool,
        committee=settings.committee,
        standing=settings.standing,
        roster=settings.roster,
        caps=settings.budget.caps,
        models=tuple(pair.card for pair in pairs(settings)),
    )


def omissions(settings: Settings) -> list[str]:
    """What the owner listed and the registry does not use, each with its reason."""
    usable = {pair.card.name: pair.card for pair in pairs(settings)}
    said = []
    for model in settings.models:
        if (card := card_of(model)) is None:
            said.append(
                f"The model '{model.id}' has no price, so it is not used. "
                'Give it input_usd_per_mtok and output_usd_per_mtok ("0" if it is free).'
            )
        elif barred := licence_bars(card, settings):
            said.append(f"The model '{model.id}' is not used: {barred}. See [licences].")
        else:
            said += _withheld_roles(model, usable[card.name])
    return said


def shortcomings(settings: Settings) -> list[str]:
    """What is valid in the settings, yet will keep the mind from thinking."""
    return _out_of_reach(parameters(settings)) + [
        f"No usable model has the role '{role}', so thoughts will wait. Add it to a model's roles."
        for role in unstaffed(settings)
        if role in THINKING_ROLES
    ]


def unstaffed(settings: Settings) -> tuple[ModelRole, ...]:
    return lineage.unstaffed([pair.card for pair in pairs(settings)])


def _out_of_reach(given: Parameters) -> list[str]:
    said, seats = [], given.committee.seats
    voices = first_choices(given.models, "agent", {})
    if (calls := calls_at_a_time(voices)) is not None and calls < seats:
        said.append(f"The agents' requests_per_hour are too few for a ballot. Allow {2 * seats}.")
    assessors = [model for model in given.models if "assessor" in model.roles]
    jobs: dict[SubCap, int] = {
        "cognition": max((committee_micros(model, seats, 0) for model in voices), default=0),
        "intake": min(map(assessment_micros, assessors), default=0),
    }
    for sub_cap, worst in jobs.items():
        daily = given.caps.daily_micros
        if worst > min(paced_micros(given.caps, sub_cap), worst if daily is None else daily):
            said.append(
                f"One job of {sub_cap} may cost {dollars(worst)}, which the caps can never cover. "
                "Raise them under [budget], or choose cheaper models."
            )
    return said


def _pair(card: ModelCard, model: Model, provider: Provider) -> Pair:
    # A nearby address may be a proxy for a distant service, and a price is the sign of one.
    distant = provider.server_kind == "openrouter" or model.id.endswith("cloud")
    seems_local = provider.is_nearby and card.prices.free and not distant
    local = seems_local if provider.local is None else provider.local
    return Pair(
        card.model_copy(update={"local": local}), provider, model.unsupported, model.endpoints
    )


def _withheld_roles(model: Model, card: ModelCard) -> list[str]:
    withheld = [role for role in dict.fromkeys(model.roles) if role not in card.roles]
    reasons = dict.fromkeys(
        lack_for(model, role)
        or f"the family '{model.family}' holds another role, and these may share none"
        for role in withheld
    )
    roles, why = ", ".join(withheld), "; ".join(reasons)
    return [f"The model '{model.id}' is not used as {roles}: {why}."] if withheld else []


def lack_for(model: Model, role: ModelRole) -> str | None:
    """What keeps a model from a role, whatever its family."""
    if role == "grader" and "vision" not in model.capabilities:
        return 'it needs "vision" among its capabilities'
    thinking = THINKING_TOKENS if "always_reasoning" in model.capabilities else 0
    least = thinking + _LEAST_TOKENS.get(role, _MIN_TOKENS)
    return f"it needs {least:,} context_tokens" if model.context_tokens < least else None


def _has_moderator(listed: list[Pair]) -> bool:
    return any("moderator" in pair.card.roles for pair in listed)


def _embedded_pairs(settings: Settings, *, moderates: bool) -> list[Pair]:
    """While a better moderator is down, thoughts wait: what this one lets through is public."""
    server = Provider(
        name=EMBEDDED_PROVIDER,
        kind="llamacpp",
        base_url=f"{settings.embedded.url}/v1",
        concurrency=1,
        timeout_seconds=300,
    )
    roles = ENCODER.roles if moderates else ("assessor",)
    encoder = ENCODER.model_copy(update={"standby": bool(settings.models), "roles": roles})
    chat = encoder.model_copy(
        update={
            "id": settings.embedded.model,
            "provider": EMBEDDED_PROVIDER,
            "family": "smollm",
            "roles": ("agent",),
            "context_tokens": settings.embedded.context_tokens,
            "capabilities": ("logprobs",),
            "accuracy_milli": _EMBEDDED_ACCURACY_MILLI[settings.embedded.model],
        }
    )
    return [Pair(chat, server), Pair(encoder, server.model_copy(update={"name": ENCODER_PROVIDER}))]
