"""Each kind of server is asked in its own way, and its odd answers are understood."""

import pytest

from tests.support.brokers import ALLOWED, PAID, charges, moderate
from tests.support.provider import Raw, completion


def reply(usage, content=ALLOWED):
    return Raw(completion(content).body | {"usage": usage})


async def test_openrouter_is_held_to_one_endpoint_its_parameters_and_a_price(make_broker, provider):
    model = {
        "input_usd_per_mtok": "0.25",
        "output_usd_per_mtok": "1.5",
        "endpoints": ["maker/fp8"],
        "capabilities": ["reasoning"],
        "unsupported": ["seed"],
    }
    await moderate(await make_broker(**PAID | {"model": model}, server={"kind": "openrouter"}))
    (call,) = provider.calls
    assert call.body["provider"] == {
        "only": ["maker/fp8"],
        "allow_fallbacks": False,
        "require_parameters": True,
        "max_price": {"prompt": 0.25, "completion": 1.5, "request": 0},
    }
    assert call.body["reasoning"] == {"effort": "none"}
    assert "seed" not in call.body


@pytest.mark.parametrize(
    ("kind", "capabilities", "added"),
    [
        ("openai", [], {}),
        ("ollama", [], {"reasoning_effort": "none"}),
        ("ollama", ["always_reasoning"], {"reasoning_effort": "low"}),
        ("llamacpp", [], {"chat_template_kwargs": {"enable_thinking": False}}),
        ("vllm", [], {"chat_template_kwargs": {"enable_thinking": False}}),
    ],
)
async def test_reasoning_is_turned_down_in_each_servers_own_words(
    make_broker, provider, kind, capabilities, added
):
    await moderate(await make_broker(server={"kind": kind}, model={"capabilities": capabilities}))
    usual = {"model", "messages", "max_tokens", "temperature", "seed", "response_format"}
    assert {n: v for n, v in provider.calls[0].body.items() if n not in usual} == added


@pytest.mark.parametrize(
    ("kind", "usage", "micros"),
    [
        ("openrouter", {"prompt_tokens": 9, "completion_tokens": 20, "cost": 0.0123}, 12_300),
        ("openrouter", {"prompt_tokens": 9, "completion_tokens": 20, "cost": None}, 120_000),
        (
            "openrouter",
            {"cost": 0.001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.02}},
            21_000,
        ),
        ("vllm", {"prompt_tokens": 9, "completion_tokens": 10, "total_tokens": 39}, 180_000),
        ("llamacpp", {"prompt_tokens": 0, "completion_tokens": 0}, 300_000),
        ("ollama", {"prompt_tokens": 9, "completion_tokens": -5}, 300_000),
        ("openai", None, 300_000),
    ],
)
async def test_a_call_is_charged_what_was_reported_or_else_in_full(
    make_broker, store, provider, kind, usage, micros
):
    provider.script("moderation", reply(usage))
    await moderate(await make_broker(**PAID, server={"kind": kind}))
    assert await charges(store) == [("ok", micros)]


@pytest.mark.parametrize(
    ("kind", "status", "error", "reason", "attempts"),
    [
        ("llamacpp", 503, {"type": "unavailable_error"}, "unreachable", 3),
        ("llamacpp", 400, {"type": "exceed_context_size_error"}, "too_long", 1),
        ("vllm", 400, {"message": "This model's maximum context length is 9"}, "too_long", 1),
        ("ollama", 404, {"message": "model not found"}, "denied", 1),
        ("openrouter", 402, {"message": "Insufficient credits"}, "denied", 1),
        (
            "openrouter",
            402,
            {"metadata": {"limit_source": "openrouter_in_flight_budget"}},
            "rate_limited",
            3,
        ),
        ("openrouter", 400, {"message": "x/y is not a valid model ID"}, "denied", 1),
        ("openrouter", 403, {"message": "Not available in your region"}, "denied", 1),
        (
            "openrouter",
            404,
            {"message": "No endpoints match: Zero data retention"},
            "keeps_data",
            1,
        ),
        ("openrouter", 404, {"availability": {"retryable": True}}, "unreachable", 3),
    ],
)
async def test_a_refusal_is_named_and_costs_nothing(
    make_broker, store, provider, kind, status, error, reason, attempts
):
    provider.script("moderation", Raw({"error": error}, status))
    assert await moderate(await make_broker(**PAID, server={"kind": kind})) == reason
    assert await charges(store) == [(reason, 0)] * attempts


async def test_reasoning_that_eats_the_limit_is_charged_and_then_given_room(
    make_broker, store, provider
):
    def think_at_length(call):
        if call.body["max_tokens"] < 500:
            return completion("<think>Let me see", usage=(9, 50), finish_reason="length")
        return completion(f"<think>Let me see</think>{ALLOWED}", usage=(9, 500))

    provider.script("moderation", think_at_length)
    assert await moderate(await make_broker(**PAID)) == ("scripted/script-1", None)
    assert await charges(store) == [("cut_off", 300_000), ("ok", 3_000_000)]
