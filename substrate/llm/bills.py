"""What a reply says that it cost."""

from decimal import Decimal
from math import ceil
from typing import Annotated

from pydantic import BaseModel, Field, OnErrorOmit, ValidationError
from typing_extensions import TypedDict

from contract.dollars import MICROS_PER_USD
from mind.budget import cost_micros
from substrate.settings.registry import Pair

_Tokens = Annotated[int, Field(ge=0, lt=10**9)]
_Usd = Annotated[Decimal, Field(ge=0, lt=10**6)]


class _Upstream(BaseModel):
    upstream_inference_cost: _Usd


class _Usage(TypedDict, total=False):
    prompt_tokens: OnErrorOmit[_Tokens]
    completion_tokens: OnErrorOmit[_Tokens]
    total_tokens: OnErrorOmit[_Tokens]
    cost: OnErrorOmit[_Usd]
    is_byok: OnErrorOmit[bool]
    cost_details: OnErrorOmit[_Upstream]


class _Reply(BaseModel):
    usage: _Usage


def billed_micros(pair: Pair, reply: str | None) -> int | None:
    """None when the reply does not say."""
    try:
        usage = _Reply.model_validate_json(reply or "").usage
    except ValidationError:
        return None
    reported, counted = _reported_micros(usage), _counted_micros(pair, usage)
    if reported is not None and pair.provider.server_kind == "openrouter":
        return reported
    return max(counted or 0, reported or 0) if counted is not None or reported else None


def _reported_micros(usage: _Usage) -> int | None:
    if "cost" not in usage:
        return None
    usd = usage["cost"]
    # With the owner's own upstream key, `cost` is only the gateway's fee.
    if usage.get("is_byok"):
        if "cost_details" not in usage:
            return None
        usd += usage["cost_details"].upstream_inference_cost
    # Rounded first, since a cost is a float that may lie a hair above its true value.
    return ceil(round(usd * MICROS_PER_USD, 6))


def _counted_micros(pair: Pair, usage: _Usage) -> int | None:
    if not (read := usage.get("prompt_tokens")) or "completion_tokens" not in usage:
        return None
    # Some servers leave reasoning out of the completion's count, but not out of the total.
    written = max(usage["completion_tokens"], usage.get("total_tokens", 0) - read)
    return cost_micros(pair.card.prices, read, written)
