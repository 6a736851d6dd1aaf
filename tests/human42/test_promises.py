"""A program written against a release keeps working, and its configuration still opens."""

import gzip
import json

import pytest

from contract.events import PAYLOAD_TYPES, Payload
from substrate.settings.loading import load_settings
from tests.support.record import FIXTURES, RELEASES
from tests.support.surface import demands, names, offers, payloads

_MODELS = {"v1": [("script-1", "script")]}
_MODELS["v2"] = _MODELS["v1"] + [(f"{r}-1", r) for r in ("implementer", "reviewer", "grader")]
_MODELS["v3"] = _MODELS["v2"]

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def described(release, what="openapi"):
    return json.loads(gzip.decompress((release / f"{what}.json.gz").read_bytes()))


@each_release
def test_no_command_flag_setting_or_export_has_gone(release):
    promised = set((release / "names.txt").read_text().splitlines())
    assert {"human42 think --wait", "setting budget.monthly_usd", "export Client"} <= promised
    assert promised - names() == set()


@each_release
async def test_the_routes_give_no_less_and_demand_no_more(release, make_market):
    # Its route is there only in a world that has a webhook.
    market = await make_market(sources=[{"name": "a", "kind": "webhook", "secret_file": "a.key"}])
    async with market.client() as visitor:
        old, new = described(release), (await visitor.get("/openapi.json")).json()
    assert "GET /v1/thoughts/{id} gives 200 votes.stance" in offers(old)
    assert offers(old) - offers(new) == set()
    added = demands(new) - demands(old)
    # A field inside a new optional one is no demand on an old caller.
    assert [line for line in added if _holder_of(line) in offers(old)] == []


def _holder_of(line):
    route, _, field = line.partition(" takes ")
    return line.rpartition(".")[0] if "." in field else route


@each_release
def test_every_kind_of_stored_event_still_opens(release):
    stored, today = described(release, "events"), payloads()
    assert stored["order.refunded 1"]["amountMicros"]
    for name, fields in stored.items():
        event_type, version = name.split()
        kind = PAYLOAD_TYPES[event_type]
        if int(version) < kind.schema_version:
            assert kind.upcast.__func__ is not Payload.upcast.__func__, name
            continue
        assert fields.keys() - today[name].keys() == set(), name
        for field in (field for field, needed in today[name].items() if needed):
            # One inside a new, optional field is never looked for.
            outer = field.rpartition(".")[0]
            assert fields.get(field) or (outer and outer not in fields), (name, field)


def test_a_field_that_changed_its_type_or_became_optional_would_be_caught():
    old, new = described(RELEASES[0]), described(RELEASES[0])
    receipt = new["components"]["schemas"]["Receipt"]
    receipt["properties"]["id"]["type"] = "integer"
    receipt["required"].remove("url")
    gone = {line.partition("202 ")[2] for line in offers(old) - offers(new)}
    assert gone == {"id.<string>", "url always"}


def test_a_field_that_became_required_would_be_caught():
    old, new = described(RELEASES[0]), described(RELEASES[0])
    new["components"]["schemas"]["NewThought"]["required"].append("kind")
    assert demands(new) - demands(old) == {"POST /v1/thoughts takes body kind"}


@each_release
def test_a_saved_configuration_means_what_it_did(release):
    settings = load_settings(release / "config.toml")
    assert (settings.committee.seats, settings.budget.caps.monthly_micros) == (3, 5_000_000)
    assert [(each.id, each.family) for each in settings.models] == _MODELS[release.name]


def test_the_saved_settings_of_chat_sources_and_repositories_mean_what_they_did():
    settings = load_settings(FIXTURES / "v2" / "config.toml")
    assert [(each.name, each.kind) for each in settings.sources] == [
        ("news", "feed"),
        ("hook", "webhook"),
    ]
    (site,) = settings.repositories
    assert (site.name, site.verify, site.digest) == ("site", ("test -s b",), True)
