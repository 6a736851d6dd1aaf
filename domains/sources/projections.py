"""A source's events are news for the owner, and change no table."""

from contract import events as e
from substrate.db.projections import Changes, LogPosition, changes


@changes.register
def _(event: e.SourceLost | e.SourceRecovered, place: LogPosition) -> Changes:
    yield from ()
