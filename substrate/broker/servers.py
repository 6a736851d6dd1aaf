"""What each kind of server needs in a request, and how it reports a failure."""

import json
import re
from contextlib import suppress
from typing import Any, Final

from contract.dollars import MICROS_PER_USD
from contract.vocabulary import Failure
from substrate.settings.models import ServerKind
from substrate.settings.registry import Pair

Json = dict[str, Any]

_FAILURE_OF_STATUS: Final[dict[int, Failure]] = {
    401: "denied",
    402: "denied",
    403: "denied",
    404: "denied",
    408: "timeout",
    429: "rate_limited",
    504: "timeout",
}
# llama.cpp names the error, OpenRouter gives it a type, and vLLM only words it.
_OVERFLOW: Final = re.compile(r"exceed_context_size|context_length_exceeded|maximum context length")
_FLAGGED: Final = re.compile(r"flagged_input|content_policy|content_filter|guardrail")
_RETRYABLE: Final = re.compile(r'"retryable"\s*:\s*true')


def tailored(request: Json, pair: Pair, private: bool) -> Json:
    """Reasoning is switched off where it can be: it is billed, and eats the reply's limit."""
    sent = {name: value for name, value in request.items() if name not in pair.unsupported}
    capabilities = pair.card.capabilities
    effort = "low" if "always_reasoning" in capabilities else "none"
    match pair.provider.server_kind:
        case "openrouter":
            sent["provider"] = _routing(pair) | ({"data_collection": "deny"} if private else {})
            # An endpoint that cannot reason would be ruled out by being asked not to.
            if "reasoning" in capabilities or effort == "low":
                sent["reasoning"] = {"effort": effort}
        case "openai" if private:
            sent["store"] = False
        case "ollama":
            sent["reasoning_effort"] = effort
        case "llamacpp" | "vllm" if effort == "none":
            sent["chat_template_kwargs"] = {"enable_thinking": False}
    return sent


def failure_of(status: int, body: str) -> Failure:
    if status in (400, 413) and _OVERFLOW.search(body):
        return "too_long"
    if status == 402 and "openrouter_in_flight_budget" in body:
        return "rate_limited"
    if status in (400, 403) and _FLAGGED.search(body):
        return "filtered"
    if status == 404 and _RETRYABLE.search(body):
        return "unreachable"
    return _FAILURE_OF_STATUS.get(status, "unreachable" if status >= 500 else "rejected")


def may_have_billed(status: int, kind: ServerKind) -> bool:
    # The servers that we know send a 503 before they do any work. An unknown gateway might not.
    return status == 408 or (status >= 500 and (status != 503 or kind == "openai"))


def status_inside(body: str) -> int | None:
    """Gateways report an upstream failure inside an HTTP 200."""
    if '"error"' not in body:
        return None
    with suppress(ValueError, RecursionError, AttributeError, LookupError, TypeError):
        reply = json.loads(body)
        choice = (reply.get("choices") or [{}])[0]
        error = reply.get("error") or choice.get("error")
        if error or choice.get("finish_reason") == "error":
            code = str(error.get("code")) if isinstance(error, dict) else ""
            return int(code) if re.fullmatch(r"[45]\d\d", code) else 502
    return None


def _routing(pair: Pair) -> Json:
    """Left to itself, OpenRouter picks any endpoint at any price, and drops what it lacks."""
    prices = pair.card.prices
    pinned = {"only": list(pair.endpoints)} if pair.endpoints else {}
    return pinned | {
        "allow_fallbacks": False,
        "require_parameters": True,
        "max_price": {
            "prompt": prices.input_micros_per_mtok / MICROS_PER_USD,
            "completion": prices.output_micros_per_mtok / MICROS_PER_USD,
            "request": 0,
        },
    }
