"""A pull request's events are news for the owner, and change no table."""

from contract import events as e
from substrate.db.projections import Changes, LogPosition, changes


@changes.register
def _(event: e.PullRequestOpened | e.PullRequestFailed, place: LogPosition) -> Changes:
    yield from ()
