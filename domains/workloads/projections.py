"""A workload's events are news and a record, and change no table."""

from contract import events as e
from substrate.db.projections import Changes, LogPosition, changes


@changes.register
def _(
    event: e.WorkloadAsked | e.WorkloadCancelled | e.WorkloadEnded | e.CanaryFailed,
    place: LogPosition,
) -> Changes:
    yield from ()
