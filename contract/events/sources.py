"""Sources that stop answering, and answer again. The reason is private, and is not here."""

from contract.events.base import Payload


class SourceLost(Payload):
    event_type = "source.lost"
    source: str


class SourceRecovered(Payload):
    event_type = "source.recovered"
    source: str
