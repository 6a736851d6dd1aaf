"""What a first run chooses for the machine that it finds."""

from types import SimpleNamespace

import pytest

from human42.cli import own_ollama
from human42.cli.output import Output
from human42.stack.embedded import sized_for_machine
from substrate.settings.folders import Folders
from substrate.settings.loading import load_settings
from tests.support.catalogues import serve_ollama
from tests.support.store import quiet


@pytest.mark.parametrize(
    ("config", "free_gb", "model"),
    [
        ("", 8, "smollm3-3b"),
        ("# Mine.\n", 3, "smollm2-1.7b"),
        ('[embedded]\nmodel = "smollm3-3b"\n', 3, "smollm3-3b"),
    ],
)
def test_little_free_memory_takes_the_smaller_model_for_good(
    tmp_path, monkeypatch, config, free_gb, model
):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=free_gb * 10**9))
    folders = Folders(tmp_path, tmp_path / "cache")
    folders.config.write_text(config)
    sized = sized_for_machine(load_settings(folders.config), folders, quiet())
    assert sized.embedded.model == load_settings(folders.config).embedded.model == model
    assert folders.config.read_text().startswith(config)


@pytest.mark.parametrize(
    ("agrees", "models"), [(True, {"qwen3:8b", "qwen3:4b", "mistral:latest"}), (False, set())]
)
async def test_larger_models_in_the_users_ollama_are_offered(
    tmp_path, monkeypatch, provider, agrees, models
):
    serve_ollama(provider)
    monkeypatch.setenv("HUMAN42_HOME", str(tmp_path))
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda: "y" if agrees else "n")
    await own_ollama.offer_own_ollama(Output("up", False), provider.url)
    assert {model.id for model in load_settings(tmp_path / "config.toml").models} == models
