"""Reads the roster as the log has it."""

from sqlalchemy import ColumnElement, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.errors import NotFound, nearest
from contract.features import FEATURES
from contract.text import Untrusted, printable
from contract.views import AgentList, AgentView, PastVote, StandingPoint
from contract.wording.thought_wording import WITHHELD
from domains.budget.model_states import read_tallies
from domains.budget.queries import read_assignment, read_budget_snapshot
from domains.committees.tables import committees, seats
from domains.roster.tables import agents, standings
from domains.thoughts.tables import thoughts
from mind.fit import fit_of
from mind.roster import Member
from substrate.db import tables as db_tables
from substrate.db.tables import blobs
from substrate.db.texts import read_texts, text_of

_STANDINGS_SHOWN = 500
_WITHHELD = Untrusted(WITHHELD)


async def agent_names(connection: AsyncConnection) -> list[str]:
    # Sorted here, since the database's order depends on its locale.
    return sorted(
        await connection.scalars(select(agents.c.name).where(agents.c.status == "active"))
    )


async def read_members(connection: AsyncConnection) -> dict[str, Member]:
    """Enough of each for the roster's bounds. A tick's rules read `WorldState`."""
    rows = await connection.execute(select(agents).where(agents.c.status != "archived"))
    return {
        row.name: Member(row.kind, row.weights, row.standing, row.status == "active")
        for row in sorted(rows, key=lambda row: row.name)
    }


async def read_personas(connection: AsyncConnection) -> dict[str, Untrusted]:
    rows = (await connection.execute(select(agents).filter_by(status="active"))).all()
    texts = await read_texts(connection, [row.persona_id for row in rows])
    return {row.name: texts[row.persona_id].text for row in rows if row.persona_id in texts}


async def read_hues(connection: AsyncConnection) -> dict[str, int]:
    return {
        row.name: row.hue for row in await connection.execute(select(agents.c.name, agents.c.hue))
    }


async def list_agents(connection: AsyncConnection, *, archived: bool = False) -> AgentList:
    wanted = agents.c.status != "archived"
    if archived:
        # One that was redacted may have a person's name for its own.
        wanted |= agents.c.persona_id.in_(select(db_tables.texts.c.id))
    return AgentList(agents=tuple(await _views(connection, wanted)))


async def read_agent(connection: AsyncConnection, name: str) -> AgentView:
    wanted = printable(name).lower()
    if found := await _views(connection, agents.c.name == wanted):
        return found[0]
    names = await agent_names(connection)
    remedy = f"Did you mean '{nearest(wanted[:50], names)}'?" if names else "The roster is empty."
    raise NotFound("No agent has that name.", remedy, commands=["agents list"])


async def read_standings(connection: AsyncConnection, name: str) -> list[StandingPoint]:
    """Its latest changes, oldest first."""
    mine = select(standings).where(standings.c.agent == name)
    rows = await connection.execute(mine.order_by(standings.c.seq.desc()).limit(_STANDINGS_SHOWN))
    return [StandingPoint(at=row.at, standing=row.standing) for row in reversed(rows.all())]


async def read_past_votes(
    connection: AsyncConnection, name: str, *, before_tick: int | None, limit: int
) -> list[PastVote]:
    """Newest first, and only from ballots that were revealed."""
    query = (
        select(committees, thoughts.c.text_id)
        .join(
            seats, (seats.c.tick == committees.c.tick) & (seats.c.thought == committees.c.thought)
        )
        .join(thoughts, thoughts.c.id == committees.c.thought)
        .where(seats.c.agent == name, seats.c.commitment.is_not(None))
        .where(committees.c.verdict.is_not(None))
    )
    if before_tick is not None:
        query = query.where(seats.c.tick < before_tick)
    rows = (await connection.execute(query.order_by(seats.c.tick.desc()).limit(limit))).all()
    votes = [next(vote for vote in row.revealed if vote["agent"] == name) for row in rows]
    ids = [row.text_id for row in rows] + [vote["rationale"]["id"] for vote in votes]
    texts = await read_texts(connection, ids)
    return [
        PastVote(
            thought=row.thought,
            tick=row.tick,
            text=text_of(texts, row.text_id),
            stance=vote["stance"],
            rationale=text_of(texts, vote["rationale"]["id"]),
            verdict=row.verdict,
        )
        for row, vote in zip(rows, votes, strict=True)
    ]


async def _views(connection: AsyncConnection, wanted: ColumnElement[bool]) -> list[AgentView]:
    query = select(agents, blobs.c.content).outerjoin(blobs, blobs.c.digest == agents.c.hook)
    query = query.where(wanted).order_by(agents.c.kind, agents.c.name)
    rows = (await connection.execute(query)).all()
    ids = [each for row in rows for each in (row.description_id, row.persona_id, row.author_id)]
    texts = await read_texts(connection, ids)
    budget = await read_budget_snapshot(connection)
    tallies = await read_tallies(connection)
    assignment = await read_assignment(connection, budget, await agent_names(connection))
    model_of = {agent: model for model, voiced in assignment.items() for agent in voiced}
    return [
        AgentView(
            id=row.name,
            name=row.name,
            kind=row.kind,
            hue=row.hue,
            standing=row.standing,
            description=text_of(texts, row.description_id) or _WITHHELD,
            persona=text_of(texts, row.persona_id) or _WITHHELD,
            author=text_of(texts, row.author_id),
            values={name: row.weights[name] for name in FEATURES if name in row.weights},
            status=row.status,
            reason=row.reason,
            hook=row.content and Untrusted(row.content.decode()),
            model=model_of.get(row.name),
            fit={model: fit_of(tally) for model, tally in tallies.get(row.name, {}).items()},
        )
        for row in rows
    ]
