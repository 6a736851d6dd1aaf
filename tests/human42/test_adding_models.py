import json

import pytest

from substrate.llm.catalogue.staffing import staffed
from substrate.settings.loading import load_settings
from substrate.settings.registry import omissions, pairs, unstaffed
from tests.support.catalogues import serve_ollama, serve_openrouter
from tests.support.world import World

KEY = "not-a-real-key-0123456789"


@pytest.fixture
def home(tmp_path, provider):
    serve_ollama(provider)
    serve_openrouter(provider)
    return World(tmp_path, "# Mine.\nseed = 7  # lucky\n")


def add(home, provider, source, *options, key=KEY):
    command = ["models", "add", source, "--url", provider.url, "--key-file", "-"]
    done = home.run(*command, *options, "--json", input=key)
    assert KEY not in done.stdout + done.stderr
    return json.loads(done.stdout)


def configured(home):
    settings = load_settings(home.folders.config)
    return settings, {model.id: model for model in settings.models}


def test_one_command_and_one_key_staff_every_role_that_has_a_family(home, provider):
    result = add(home, provider, "openrouter", "--monthly-usd", "$100")["result"]
    settings, models = configured(home)
    assert set(models) == {
        "anthropic/claude-small",
        "openai/gpt-new",
        "google/gemini-quick",
        "deepseek/deepseek-deep",
        "qwen/qwen-plain",
        "mistralai/mistral-plain",
    }
    assert (unstaffed(settings), omissions(settings), settings.committee.seats) == (
        ("grader",),
        [],
        9,
    )
    assert {model.endpoints for model in models.values()} == {("maker/fp8",)}
    assert models["anthropic/claude-small"].unsupported == ("seed", "temperature")
    assert models["deepseek/deepseek-deep"].capabilities == ("always_reasoning",)
    assert [name for name, m in models.items() if "vision" in m.capabilities] == [
        "mistralai/mistral-plain"
    ]
    seventh = models["qwen/qwen-plain"].model_copy(update={"id": "x", "family": "x"})
    more = staffed([*models.values(), seventh], [], all_of=True)
    assert [model.id for model in more if "grader" in model.roles] == ["mistralai/mistral-plain"]
    quick = models["google/gemini-quick"]
    assert (str(quick.output_usd_per_mtok), quick.context_tokens) == ("1.5", 32_000)
    assert [pair.card.standby for pair in pairs(settings)] == [False] * 6 + [True] * 2
    assert result["committeesPerDay"] == 1_500_000 // result["committeeMicros"] >= 24
    key = home.home / "secrets" / "openrouter.key"
    assert (key.read_text(), key.stat().st_mode & 0o777) == (KEY, 0o600)
    assert home.folders.config.read_text().startswith("# Mine.\nseed = 7  # lucky\n")


def test_a_small_cap_gets_cheaper_models(home, provider):
    result = add(home, provider, "openrouter", "--monthly-usd", "5")["result"]
    assert result["unstaffed"] == ["grader"]  # The catalogue has six families, and it takes seven.
    assert result["committeesPerDay"] >= 24


@pytest.mark.parametrize(
    ("options", "key", "said"),
    [
        ((), KEY, "need a spending cap"),
        (("--monthly-usd", "lots"), KEY, "--monthly-usd"),
        (("--monthly-usd", "9"), "", "than a key"),
        (("--monthly-usd", "9", "--model", "openai/gpt-nw"), KEY, "mean 'openai/gpt-new'"),
        (("--monthly-usd", "9", "--model", "amazon/nova-loose"), KEY, "structured output"),
        (("--monthly-usd", "9", "--model", "openai/gpt-new-pro"), KEY, "bill beyond"),
        (("--monthly-usd", "9", "--url", "http://127.0.0.1:9"), KEY, "could not be read"),
    ],
)
def test_what_is_missing_is_named_and_nothing_is_written(home, provider, options, key, said):
    assert said in add(home, provider, "openrouter", *options, key=key)["error"]["message"]
    assert [path.name for path in home.home.iterdir()] == ["config.toml"]
    assert configured(home)[1] == {}


def test_ollamas_local_chat_models_are_added_and_a_second_provider_fills_the_gaps(home, provider):
    assert not add(home, provider, "ollama", "--dry-run")["result"]["written"]
    assert configured(home)[1] == {}
    assert add(home, provider, "ollama")["result"]["unstaffed"] == ["reviewer", "judge", "grader"]
    _, local = configured(home)
    assert {n: (m.family, m.roles, m.context_tokens, m.capabilities) for n, m in local.items()} == {
        "qwen3:8b": ("qwen", ("agent", "assessor", "moderator"), 4096, ("reasoning",)),
        "mistral:latest": ("mistral", ("implementer",), 16_384, ()),
        "tiny:latest": ("gemini", ("agent",), 4096, ("logprobs",)),
    }
    for _ in range(2):
        add(home, provider, "openrouter", "--monthly-usd", "100")
    settings, models = configured(home)
    # The one family with vision already implements, and keeps that role.
    assert (len(models), unstaffed(settings), omissions(settings)) == (9, ("grader",), [])
    assert {name: models[name] for name in local} == local


def test_a_model_or_a_whole_provider_is_removed_and_the_rest_of_the_file_stays(home, provider):
    add(home, provider, "ollama")
    assert "mean 'ollama/qwen3:8b'" in home.run("models", "remove", "ollama/qwen3:9b").stderr
    assert home.command("models", "remove", "Qwen3:8b")["removed"] == ["ollama/qwen3:8b"]
    assert set(configured(home)[1]) == {"mistral:latest", "tiny:latest"}
    home.command("models", "remove", "ollama")
    settings, models = configured(home)
    assert (settings.providers, models, settings.seed) == ((), {}, 7)


def test_a_hosted_model_of_unknown_price_is_not_taken_for_free(home, provider):
    provider.pages["/v1/models"] = {"data": [{"id": "gpt-9"}]}
    options = "--monthly-usd", "9", "--model", "gpt-9"
    assert "--price" in add(home, provider, "openai", *options)["error"]["message"]
    add(home, provider, "openai", *options, "--price", "1.25/10")
    assert str(configured(home)[1]["gpt-9"].output_usd_per_mtok) == "10"


def test_a_second_compatible_server_is_not_sent_the_first_ones_key(home, provider):
    provider.pages["/v1/models"] = {"data": [{"id": "qwen3"}]}
    add(home, provider, "compatible")
    assert "--name" in home.run("models", "add", "compatible", "--url", "127.0.0.1:9").stderr
