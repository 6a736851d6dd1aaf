"""The agents and their standing."""

from typing import Any

from sqlalchemy import Executable, Update, case, literal, select

from contract import events as e
from domains.committees.tables import committees, of_committee
from domains.roster.tables import agents, standings
from domains.world.tables import world
from substrate.db.projections import Changes, LogPosition, changes


def _agent(name: str, **changed: Any) -> Update:
    return agents.update().where(agents.c.name == name).values(changed)


def _definition(event: e.AgentDefined) -> dict[str, Any]:
    return {
        "kind": event.kind,
        "hue": event.hue,
        "weights": event.values,
        "description_id": event.description.id,
        "persona_id": event.persona.id,
        "author_id": event.author and event.author.id,
        "hook": event.hook,
        "digest": event.digest,
        "abilities": list(event.abilities or ()),
    }


def _note_standing(place: LogPosition, *names: str) -> Executable:
    now = select(agents.c.name, literal(place.seq), literal(place.at), agents.c.standing)
    return standings.insert().from_select(list(standings.c), now.where(agents.c.name.in_(names)))


@changes.register
def _(event: e.RosterAttested, place: LogPosition) -> Changes:
    revive = world.c.revive.concat(literal(list(event.revive), world.c.revive.type))
    yield world.update().values(attested_commit=event.commit, revive=revive)


@changes.register
def _(event: e.RosterLoaded, place: LogPosition) -> Changes:
    yield world.update().values(
        roster_commit=event.commit,
        attested_commit=event.commit,
        contract_version=event.contract_version,
        framings={name: text.id for name, text in event.framings.items()},
        revive=[],
    )


@changes.register
def _(event: e.RendererPublished, place: LogPosition) -> Changes:
    """The latest is read from the log itself."""
    yield from ()


@changes.register
def _(event: e.AgentAdmitted, place: LogPosition) -> Changes:
    yield agents.insert().values(name=event.agent, standing=event.standing, **_definition(event))
    yield _note_standing(place, event.agent)


@changes.register
def _(event: e.AgentRevised, place: LogPosition) -> Changes:
    yield _agent(event.agent, **_definition(event))


@changes.register
def _(event: e.AgentQuarantined, place: LogPosition) -> Changes:
    yield _agent(event.agent, status="quarantined", reason=event.reason)


@changes.register
def _(event: e.AgentArchived, place: LogPosition) -> Changes:
    yield _agent(event.agent, status="archived", reason=event.reason, standing=0)
    yield _note_standing(place, event.agent)


@changes.register
def _(event: e.AgentRevived, place: LogPosition) -> Changes:
    yield _agent(event.agent, status="active", standing=event.standing, reason=None)
    yield _note_standing(place, event.agent)


@changes.register
def _(event: e.StandingMoved, place: LogPosition) -> Changes:
    standing = agents.c.standing + case(event.moves, value=agents.c.name)
    theirs = agents.c.name.in_(event.moves)
    yield agents.update().where(theirs).values(standing=standing)
    yield _note_standing(place, *event.moves)
    if event.reason == "forecasts":
        mine = of_committee(committees, event.tick, event.thought)
        yield committees.update().where(mine).values(payments=event.moves)
