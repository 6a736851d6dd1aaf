"""A picture in a request: what is sent, recorded and reserved for."""

import json
import os

import pytest
from sqlalchemy import text

from contract.vocabulary import SUB_CAP_OF
from domains.models.questions import judging
from substrate.llm import pictures
from substrate.llm.call_context import CallContext
from substrate.settings.registry import omissions, unstaffed
from tests.support import strict_providers as strict
from tests.support.brokers import brokers, entry
from tests.support.render_trials import png
from tests.support.store import scripted_settings

# As large as a picture gets: its base64 is a hundred times the model's context.
LARGE = png("red") + os.urandom(590_000)
GRADING = CallContext("picture", "grader", SUB_CAP_OF["grader"])
SEEING = {"roles": ["grader"], "capabilities": ["vision"]}


async def test_a_picture_counts_by_its_pixels_and_is_recorded_by_its_digest(
    store, provider, make_broker
):
    grader = entry("eye", context_tokens=4096, input_usd_per_mtok="1", **SEEING)
    broker = await make_broker(models=[entry("script"), grader], budget={"monthly_usd": "1000"})
    seats = [f"a-rather-long-name-{number}" for number in range(9)]
    question = judging.read_picture(LARGE, ["winner", "keenest", "opponent"], seats)
    for _ in range(2):
        assert set((await broker.ask(GRADING, question))[1].values()) == {"unclear"}
    assert [call.pictures for call in provider.calls] == [[LARGE]]
    async with store.broker.autocommit() as connection:
        call = (await connection.execute(text("SELECT request, reserved_micros FROM calls"))).one()
    assert len(call.request) < 3000
    assert 0 < call.reserved_micros - len(call.request) - pictures.billed_tokens("eye") < 200
    assert pictures.billed_tokens("openai/gpt-4o-mini") == 2833 + 6 * 5667


@pytest.mark.parametrize(
    ("server", "kind", "model"),
    [
        (strict.OpenAI, "openai", "gpt-5.4-mini"),
        (strict.Anthropic, "anthropic", "claude-haiku-4-5"),
        (strict.Gemini, "gemini", "gemini-3.1-flash-lite"),
        (strict.OpenRouter, "openrouter", "mistralai/mistral-plain"),
        (strict.Vllm, "vllm", "Qwen/Qwen3-8B"),
    ],
)
async def test_each_provider_takes_the_picture(store, server, kind, model):
    provider = server()
    provider.needs_key = False
    listed = [{"name": "scripted", "kind": kind, "base_url": provider.url}]
    try:
        async with brokers(store, provider) as make:
            broker = await make(providers=listed, models=[entry(model, "eye", **SEEING)])
            _, answers = await broker.ask(GRADING, judging.read_picture(LARGE, ["winner"], ()))
    finally:
        provider.stop()
    assert (answers, provider.calls[-1].pictures) == ({"winner": "unclear"}, [LARGE])
    assert "Invalid content part" not in json.dumps(provider.refused)


def test_a_model_without_vision_cannot_grade_and_is_told_so():
    settings = scripted_settings(models=[entry("script"), entry("blind", roles=["grader"])])
    assert "grader" in unstaffed(settings)
    assert omissions(settings) == [
        "The model 'blind' is not used as grader: it needs \"vision\" among its capabilities."
    ]
