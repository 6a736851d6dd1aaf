"""The world's numbers and its models."""

from sqlalchemy import Executable
from sqlalchemy.dialects.postgresql import insert

from contract import events as e
from substrate.store import tables as t
from substrate.store.projections.base import Changes, Place, changes


def _model(name: str, place: Place, state: str, reason: str | None) -> Executable:
    changed = {"state": state, "reason": reason, "since": place.at}
    return (
        insert(t.model_states)
        .values(name=name, **changed)
        .on_conflict_do_update(index_elements=["name"], set_=changed)
    )


@changes.register
def _(event: e.WorldCreated, place: Place) -> Changes:
    yield t.world.insert().values(created_at=place.at, standing_supply=event.standing_supply)


@changes.register
def _(event: e.WorldConfigured, place: Place) -> Changes:
    yield t.world.update().values(parameters=event.parameters.wire())


@changes.register
def _(event: e.AssessorCalibrated, place: Place) -> Changes:
    yield (
        t.assessors.update()
        .where(t.assessors.c.name == event.assessor)
        .values(norms=event.norms.wire(), calibrated_after=event.ideas_assessed)
    )


@changes.register
def _(event: e.ModelLost, place: Place) -> Changes:
    yield _model(event.model, place, "lost", event.reason)


@changes.register
def _(event: e.ModelDemoted, place: Place) -> Changes:
    yield _model(event.model, place, "failed_over", "invalid_reply")


@changes.register
def _(event: e.ModelRecovered, place: Place) -> Changes:
    yield _model(event.model, place, "ok", None)


@changes.register
def _(event: e.ProviderSuspended, place: Place) -> Changes:
    yield t.suspensions.insert().values(provider=event.subject, since=place.at)


@changes.register
def _(event: e.ProviderResumed, place: Place) -> Changes:
    yield t.suspensions.delete().where(t.suspensions.c.provider == event.provider)


@changes.register
def _(event: e.LadderStepped, place: Place) -> Changes:
    yield t.world.update().values(rung=event.rung)
