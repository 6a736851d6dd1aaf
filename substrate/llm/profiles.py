"""What each kind of server needs in a request, and what a model has since refused."""

import re
from collections.abc import Set
from dataclasses import dataclass
from typing import Any, Final, Literal
from urllib.parse import urlsplit

from contract.dollars import MICROS_PER_USD
from substrate.settings.models import ServerKind
from substrate.settings.registry import Pair

Json = dict[str, Any]

# In a set of refused parameters, the one value of `reasoning_effort` that is refused most.
_NO_EFFORT: Final = "reasoning_effort=none"
_DISPENSABLE: Final = (
    "max_tokens",
    "temperature",
    "seed",
    "store",
    "reasoning_effort",
    "chat_template_kwargs",
    "response_format",
)
_UNWANTED: Final = re.compile(
    r"(?i)unsupported|not support|unknown (name|param|field)|unrecognized|deprecated"
    r"|not permitted|unavailable|invalid value|must be one of"
)
_BOUNDS: Final = frozenset({"minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength"})


@dataclass(frozen=True)
class Profile:
    """How one kind of provider differs from the others."""

    # How it is told to reason less: reasoning is billed, and counts towards the reply's limit.
    reasoning: Literal["effort", "always_effort", "template", "routed", "none"]
    leaves_out: frozenset[str] = frozenset()
    # Only a server that turns the schema into a grammar takes bounds. They are checked here anyway.
    takes_bounds: bool = False
    # Whether it must be told that a last message of the assistant's is a beginning to continue.
    told_to_continue: bool = False


PROFILES: Final[dict[ServerKind, Profile]] = {
    "openai": Profile("effort"),
    # It ignores the schema, so the prompt's own description of the reply is all that it has.
    "anthropic": Profile("none", frozenset({"response_format", "seed", "store"})),
    "gemini": Profile("effort", frozenset({"seed", "store"})),
    "openrouter": Profile("routed", frozenset({"store"})),
    "ollama": Profile("always_effort", frozenset({"store"}), takes_bounds=True),
    "llamacpp": Profile("template", frozenset({"store"}), takes_bounds=True),
    "vllm": Profile("template", frozenset({"store"}), takes_bounds=True, told_to_continue=True),
}


def tailored(request: Json, pair: Pair, private: bool, refused: Set[str] = frozenset()) -> Json:
    """`refused` is what this pair has answered with a 400 before."""
    profile, sent = PROFILES[pair.provider.server_kind], dict(request)
    if private:
        sent["store"] = False
    # Some servers would ignore the newer name, and then write without a limit.
    if "max_tokens" in refused or urlsplit(pair.provider.base_url).hostname == "api.openai.com":
        sent["max_completion_tokens"] = sent.pop("max_tokens")
    if "response_format" in sent and not profile.takes_bounds:
        sent["response_format"] = _without_bounds(sent["response_format"])
    if profile.told_to_continue and sent["messages"][-1]["role"] == "assistant":
        sent |= {"continue_final_message": True, "add_generation_prompt": False}
    if profile.reasoning == "routed":
        sent["provider"] = _routing(pair, private)
    sent |= _less_reasoning(profile, pair, refused)
    unwanted = {*profile.leaves_out, *pair.unsupported, *refused}
    return {name: value for name, value in sent.items() if name not in unwanted}


def refused_in(reply: str, sent: Json) -> set[str]:
    """The parameters that a 400 complains of, and that a request can do without."""
    if not _UNWANTED.search(reply):
        return set()
    named: set[str] = {
        name for name in _DISPENSABLE if name in sent and re.search(rf"\b{name}\b", reply)
    }
    if "reasoning_effort" in named and sent["reasoning_effort"] == "none":
        return named - {"reasoning_effort"} | {_NO_EFFORT}
    return named


def output_limit(sent: Json) -> int:
    return int(sent.get("max_completion_tokens") or sent.get("max_tokens") or 0)


def _less_reasoning(profile: Profile, pair: Pair, refused: Set[str]) -> Json:
    capabilities = pair.card.capabilities
    effort = "low" if "always_reasoning" in capabilities or _NO_EFFORT in refused else "none"
    # It is OpenAI's reasoning models that refuse `max_tokens`.
    reasons = "reasoning" in capabilities or effort == "low" or "max_tokens" in refused
    match profile.reasoning:
        case "always_effort":
            return {"reasoning_effort": effort}
        case "effort" if reasons:
            return {"reasoning_effort": effort}
        # An endpoint that cannot reason would be ruled out by being asked not to.
        case "routed" if reasons:
            return {"reasoning": {"effort": effort}}
        case "template" if effort == "none":
            return {"chat_template_kwargs": {"enable_thinking": False}}
    return {}


def _without_bounds(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {
        name: _without_bounds(value)
        for name, value in schema.items()
        if not (name in _BOUNDS and isinstance(value, int))
    }


def _routing(pair: Pair, private: bool) -> Json:
    """Left to itself, OpenRouter picks any endpoint at any price, and drops what it lacks."""
    prices = pair.card.prices
    routing: Json = {"only": list(pair.endpoints)} if pair.endpoints else {}
    routing |= {
        "allow_fallbacks": False,
        "require_parameters": True,
        "max_price": {
            "prompt": prices.input_micros_per_mtok / MICROS_PER_USD,
            "completion": prices.output_micros_per_mtok / MICROS_PER_USD,
            "request": 0,
        },
    }
    if private:
        # The first rules out training on it, and only the second rules out keeping it.
        routing["data_collection"] = "deny"
        routing |= {"zdr": True} if pair.provider.zero_retention else {}
    return routing
