import pytest
import rfc8785

from contract import events
from contract.chain import Event, commitment_source
from contract.errors import Conflict


def stored(event_type, version, payload):
    return Event(
        seq=7,
        schema_version=version,
        type=event_type,
        occurred_at="2027-01-01T00:00:00.000Z",
        payload=payload,
        hash="",
    )


@pytest.fixture
def thrice_revised(monkeypatch):
    class Revised(events.Payload):
        schema_version = 3
        weight_grams: int
        colour: str

        @classmethod
        def upcast(cls, version, stored):
            if version == 1:
                return {"weightGrams": stored["kilos"] * 1000}
            return stored | {"colour": "unknown"}

    monkeypatch.setitem(events.PAYLOAD_TYPES, "thing.weighed", Revised)
    return Revised


def test_an_old_event_is_upcast_through_each_version_and_left_as_stored(thrice_revised):
    event = stored("thing.weighed", 1, {"kilos": 2})
    assert event.decoded() == thrice_revised(weight_grams=2000, colour="unknown")
    assert event.wire()["payload"] == {"kilos": 2}


@pytest.mark.parametrize(("event_type", "version"), [("tick.completed", 99), ("moon.risen", 1)])
def test_an_event_from_a_newer_release_asks_for_an_upgrade(event_type, version):
    with pytest.raises(Conflict, match="Upgrade Human42"):
        stored(event_type, version, {}).decoded()


@pytest.mark.parametrize("forecast", [None, 0, -10])
def test_a_vote_is_sealed_as_canonical_json(forecast):
    odd = "".join(map(chr, [*range(0x800), 0x2028, 0xFFFF, 0x1F600]))
    vote = {"ballot": "1/t", "agent": odd, "stance": -3, "salt": "s"}
    sealed = vote | {"rationale": "d"} | ({} if forecast is None else {"forecast": forecast})
    source = commitment_source(**vote, forecast=forecast, rationale_digest="d")
    assert source == rfc8785.dumps(sealed)
