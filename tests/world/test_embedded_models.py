import asyncio
import subprocess

import httpx2
import pytest

from human42.stack import llama_server
from human42.stack.embedded import fetch_chat_model
from human42.stack.ports import accepts_at, free_port
from human42.stack.programs import Program, fetch_program
from substrate.settings.folders import Folders
from substrate.settings.models import Embedded
from tests.support.store import quiet
from tests.support.world import World, eventually


@pytest.mark.slow
@pytest.mark.alone
@pytest.mark.timeout(1200)
def test_the_real_embedded_model_reaches_a_verdict(tmp_path):
    """On the smallest model, whose votes are at chance: this tests the path, not the judgement."""
    world = World(tmp_path, '[embedded]\nmodel = "smollm2-135m"\n')
    try:
        world.start(seconds=900)
        result = world.command("think", "Put a free water fountain in every park", "--wait")
        assert result["status"] in ("graduated", "abandoned")
        assert len(result["votes"]) >= 4
        assert {each["model"] for each in result["votes"]} == {"embedded/smollm2-135m"}
        assert all(len(each["rationale"].split()) > 4 for each in result["votes"])
        assert result["conversation"]
        checked = world.command("models", "check")["models"]
        assert len(checked) == 2
        assert world.command("verify")["votes"] == len(result["votes"])
        decided = world.command("ask", "Tea or coffee?", "--option", "Tea", "--option", "Coffee")
        # A model that is known to vote at chance can never be sure enough.
        assert (decided["status"], decided["tooClose"]) == ("decided", True)
        assert "right too seldom" in decided["notes"][0]
    finally:
        world.stop()


@pytest.fixture
async def ollama(tmp_path):
    """A real Ollama, holding the smallest embedded model."""
    cache, port = Folders.from_environment().cache, free_port()
    weights = await fetch_chat_model(Embedded(model="smollm2-135m"), cache, quiet())
    program = await fetch_program(Program("Ollama", "ollama", "0.24.0", "cpu*"), cache, quiet())
    (tmp_path / "Modelfile").write_text(f"FROM {weights}\nPARAMETER num_ctx 1536\n")
    environment = {
        "HOME": str(tmp_path),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_NO_CLOUD": "1",
    }
    with subprocess.Popen([program / "ollama", "serve"], env=environment) as server:
        try:
            while not await accepts_at(url := f"http://127.0.0.1:{port}"):
                await asyncio.sleep(0.1)
            create = [program / "ollama", "create", "smollm2"]
            subprocess.run(create, cwd=tmp_path, env=environment, check=True)
            yield url
        finally:
            server.terminate()


@pytest.mark.slow
@pytest.mark.alone
@pytest.mark.timeout(1200)
def test_a_real_ollama_is_read_and_called_under_a_schema_and_a_price(ollama, tmp_path):
    other, url = World(tmp_path / "world"), ollama
    (card, *_) = other.command("models", "add", "ollama", "--url", url, "--no-fallback")["models"]
    assert (card["family"], card["contextTokens"]) == ("smollm", 1536)
    config = other.folders.config.read_text().replace('capabilities = ["logprobs"]', "")
    priced = config.replace('_per_mtok = "0"', '_per_mtok = "1"')
    other.folders.config.write_text(f"{priced}\n[budget]\nmonthly_usd = 1\n")
    assert "failure" not in other.command("models", "check")["models"][0]
    with other:
        calls = [event["payload"] for event in other.events(type="call.recorded")]
    # The usual probe, and then an agent's remark, vote and scores.
    assert [0 < call["costMicros"] < call["reservedMicros"] for call in calls] == [True] * 4


@pytest.fixture
async def llama_cpp():
    """llama.cpp's real server, as someone would run it for themselves."""
    cache, port = Folders.from_environment().cache, free_port()
    weights = await fetch_chat_model(Embedded(model="smollm2-135m"), cache, quiet())
    with subprocess.Popen(llama_server.command(weights, port, 4096, None)) as server:
        try:
            url = f"http://127.0.0.1:{port}"
            eventually(lambda: httpx2.get(f"{url}/health", trust_env=False).raise_for_status())
            yield url
        finally:
            server.terminate()


@pytest.mark.slow
@pytest.mark.alone
@pytest.mark.timeout(1200)
def test_a_real_llama_cpp_gives_a_verdict_and_a_decision_under_schemas(llama_cpp, tmp_path):
    world = World(tmp_path, "[committee]\nseats = 3\nrounds = 1\n")
    world.command("models", "add", "compatible", "--url", llama_cpp, "--no-fallback")
    assert 'kind = "llamacpp"' in world.folders.config.read_text()
    with world:
        thought = world.command("think", "Plant a park", "--kind", "proposal")["id"]
        # So small a model moderates at chance.
        eventually(lambda: world.thought(thought)["stage"] != "moderating")
        if "refusal" in world.thought(thought):
            world.command("overturn", thought)
        assert world.ended(thought, 600)["status"] in ("graduated", "abandoned")
        asked = "Tea or coffee?", "--option", "Tea", "--option", "Coffee"
        assert world.command("ask", *asked, seconds=600)["status"] == "decided"
        outcomes = {each["payload"]["outcome"] for each in world.events(type="call.recorded")}
    assert "rejected" not in outcomes
