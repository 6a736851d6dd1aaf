import pytest

from substrate.settings.loading import BadConfig, load_settings
from substrate.settings.registry import omissions, pairs, shortcomings

MODEL = """
[[providers]]
name = "local"
base_url = "http://127.0.0.1:11434/v1"

[[models]]
id = "qwen3:8b"
provider = "local"
family = "qwen"
roles = ["agent", "assessor", "moderator"]
input_usd_per_mtok = "0"
output_usd_per_mtok = "0"
"""


@pytest.fixture
def load(tmp_path):
    def loading(content):
        (tmp_path / "config.toml").write_text(content, newline="")
        return load_settings(tmp_path / "config.toml")

    return loading


def test_with_no_file_the_embedded_models_sit_in_small_committees(tmp_path):
    settings = load_settings(tmp_path / "absent.toml")
    assert settings.uses_embedded_models
    assert (settings.committee.seats, settings.committee.rounds) == (5, 1)
    assert settings.pool.promotions_per_tick == 1
    assert shortcomings(settings) == []


def test_given_models_only_those_are_used(load):
    settings = load(MODEL)
    assert [pair.card.name for pair in pairs(settings)] == ["local/qwen3:8b"]
    assert (settings.committee.seats, settings.committee.rounds) == (9, 2)


def test_the_environment_overrides_one_key_and_keeps_the_rest(load, monkeypatch):
    monkeypatch.setenv("HUMAN42_COMMITTEE__VOID_BALLOTS", "7")
    monkeypatch.setenv("HUMAN42_SEED", "5")
    settings = load("seed = 1\n[committee]\nseats = 3\nvoid_ballots = 4\n")
    assert (settings.seed, settings.committee.seats, settings.committee.void_ballots) == (5, 3, 7)


def test_the_environment_keeps_the_rest_of_a_section_within_a_section(load, monkeypatch):
    monkeypatch.setenv("HUMAN42_BUDGET__SHARES__INTAKE", "5")
    shares = load("[budget.shares]\ncognition = 40\nintake = 20").budget.shares
    assert (shares.cognition, shares.intake) == (40, 5)


def test_a_table_of_the_owners_own_keys_is_read(load):
    settings = load('[runner.kubernetes]\nnode_selector = { pool = "jobs" }')
    assert settings.runner.kubernetes.node_selector == {"pool": "jobs"}


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load("\ufeff" + MODEL.replace("\n", "\r\n")) == load(MODEL)


@pytest.mark.parametrize("written", ['"19.99"', "19.99"])
def test_money_is_exact(load, written):
    assert load(f"[budget]\nmonthly_usd = {written}").budget.caps.monthly_micros == 19_990_000


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("[comittee]\nseats = 3", "Did you mean 'committee'?"),
        ("[committee]\nseat = 3", "'committee.seat'. Did you mean 'seats'?"),
        ("[tick]\nseed = 3", "above the first [section]"),
        ("seats = 3", "'seats' under [committee]"),
        (MODEL + "contxt_tokens = 1", "'models[1].contxt_tokens'. Did you mean 'context_tokens'?"),
        ("[committee]\nseats = 0", "committee.seats: Input should be greater than or equal to 1"),
        ("committee = 3", "committee: Input should be"),
        ('[budget]\nmonthly_usd = "-1"', "budget.monthly_usd"),
        ('[budget]\nmonthly_usd = "1,000"', "budget.monthly_usd"),
        ("[budget.shares]\ncognition = 60", "add up to 110%"),
        ("[committee]\nseats = true", "committee.seats: write a number"),
        ('[licences]\nallowed = "closed"', "licences.allowed: write a list, in square brackets"),
        ("seed = ", "not valid TOML"),
        ("seed = " + "[" * 5000, "not valid TOML"),
        (MODEL.replace("[[models]]", "[models]"), "in double brackets"),
        (MODEL.replace('family = "qwen"', ""), "models[1].family: it is missing"),
        (MODEL.replace('provider = "local"', 'provider = "locl"'), "or use 'local'"),
        (MODEL.replace('input_usd_per_mtok = "0"', 'input_usd_per_mtok = "1"'), "no spending cap"),
        (MODEL.replace("http://", ""), "providers[1].base_url"),
        (MODEL + MODEL, "listed 2 times"),
    ],
)
def test_a_bad_config_is_explained(load, content, said):
    with pytest.raises(BadConfig) as raised:
        load(content)
    assert "config.toml" in raised.value.cause
    assert said in raised.value.cause


@pytest.mark.parametrize(
    ("variable", "said"),
    [("HUMAN42_TICK__MIN_SECOND", "'min_seconds'"), ("HUMAN42_TIK__MIN_SECONDS", "'tick'")],
)
def test_a_misspelt_variable_is_named(load, monkeypatch, variable, said):
    monkeypatch.setenv(variable, "1")
    with pytest.raises(BadConfig, match=f"{variable}: .* Did you mean {said}"):
        load("")


def test_a_key_pasted_into_the_config_is_not_repeated(load):
    with pytest.raises(BadConfig, match="api_key_file") as raised:
        load(MODEL.replace('name = "local"', 'name = "local"\napi_key = "hunter2"'))
    assert "hunter2" not in str(raised.value)


def test_a_model_with_no_price_is_not_used(load):
    settings = load(MODEL.replace('input_usd_per_mtok = "0"', ""))
    assert pairs(settings) == []
    assert "has no price" in omissions(settings)[0]


@pytest.mark.parametrize(
    ("model", "licences", "said"),
    [
        ('licence_class = "closed"', 'allowed = ["permissive"]', "closed, is not allowed"),
        ('licence = "CC-BY-NC-4.0"', "yearly_revenue_usd = 1", "above its ceiling"),
        ("commercial_ceiling_usd = 1000", "yearly_revenue_usd = 1001", "above its ceiling"),
    ],
)
def test_a_model_is_used_only_within_its_licence(load, model, licences, said):
    assert pairs(load(MODEL + model))
    settings = load(f"{MODEL}{model}\n[licences]\n{licences}")
    assert pairs(settings) == []
    assert said in omissions(settings)[0]


def test_a_family_given_two_separated_roles_keeps_one_and_the_owner_is_told(load):
    settings = load(MODEL.replace('"agent",', '"reviewer", "agent",'))
    assert pairs(settings)[0].card.roles == ("agent", "assessor", "moderator")
    assert "not used as reviewer" in omissions(settings)[0]
