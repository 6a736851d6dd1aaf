"""From `models add` to a verdict and a decision, on a strict stand-in for each provider."""

import pytest

from substrate.settings.folders import write_private
from substrate.settings.loading import load_settings
from tests.support import strict_providers as strict
from tests.support.provider import completion, odds
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings
from tests.support.world import World

CAP = ("--monthly-usd", "100", "--key-file", "given.key")
CLAUDE = ("--model", "anthropic/claude-small")


@pytest.fixture
def serve():
    running = []
    yield lambda kind: running.append(kind()) or running[-1]
    for each in running:
        each.stop()


@pytest.mark.parametrize(
    ("kind", "options", "refusals"),
    [
        # Away from its own address, it has to be told which name the limit goes by.
        (strict.OpenAI, ("openai", *CAP), 1),
        (strict.Anthropic, ("anthropic", *CAP), 0),
        (strict.Gemini, ("gemini", *CAP), 0),
        (strict.OpenRouter, ("openrouter", *CAP, *CLAUDE), 0),
        (strict.Vllm, ("compatible",), 0),
    ],
)
async def test_a_whole_verdict_and_a_whole_decision(store, serve, kind, options, refusals):
    server, world = serve(kind), World(store.folders.home, "[committee]\nseats = 3\n")
    write_private(world.home / "given.key", f"export SOME_API_KEY='{strict.KEY}'\n")
    address = server.url.removesuffix("/v1") if kind is strict.Vllm else server.url
    world.command("models", "add", *options, "--url", address, "--no-fallback")
    async with stepped_world(store, load_settings(world.folders.config)) as room:
        thought = await room.take_in("Plant a park")
        await room.run_tick(rounds=1)
        view = await room.read(thought)
        decided = await room.decide("Where should we move?")
    assert (view.status, len(view.votes), len(view.conversation)) == ("graduated", 3, 3)
    assert (decided["status"], len(decided["votes"]), decided["blocked"]) == ("decided", 3, [])
    assert decided["recommendation"]["why"].startswith("So advises")
    assert len(server.refused) == refusals, server.refused
    assert await store.events("provider.suspended", "model.lost") == []


async def test_a_small_model_on_vllm_continues_the_reply_that_its_prompt_begins(store, serve):
    server = serve(strict.Vllm)
    server.script("prose", completion("It gives everyone shade and a place to rest."))
    server.script("odds", odds(**{"for": -0.1, "against": -3.0}))
    small = {"capabilities": ["logprobs"]}
    settings = scripted_settings(
        server.url, server={"kind": "vllm"}, model=small, committee={"seats": 3}
    )
    async with stepped_world(store, settings) as room:
        thought = await store.pool("Plant a park")
        await room.run_tick()
        assert ((await room.read(thought)).status, server.refused) == ("graduated", [])
    assert any(call.body.get("continue_final_message") for call in server.calls)
