"""Brings the log's roster into line with the attested commit, and with no other."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events
from contract.agent import AgentFile
from contract.features import CONTRACT_VERSION
from contract.parameters import Parameters
from contract.text import Untrusted
from domains.roster.abilities import abilities_in, named_by
from domains.roster.agent_files import ReadFile, read_tree_agents
from domains.roster.framings import read_framings
from domains.roster.repository import found_repository, repository_lock
from domains.roster.tables import AgentRow, agents
from domains.world.queries import is_between_ticks
from domains.world.tables import WorldRow, world
from substrate.db.blobs import put_blob
from substrate.db.database import Database
from substrate.db.log import Log, append_once
from substrate.db.texts import keep_text
from substrate.git.commands import git_line
from substrate.git.trees import check_out, read_tree


@dataclass(frozen=True)
class CommittedRoster:
    """A commit's agent files and framings, read and validated."""

    commit: str
    files: Sequence[ReadFile]
    framings: Mapping[str, Untrusted]


async def roster_is_stale(connection: AsyncConnection) -> bool:
    if (row := (await connection.execute(select(world))).first()) is None:
        return True
    behind = row.attested_commit != row.roster_commit or row.contract_version != CONTRACT_VERSION
    return behind or bool(row.revive)


async def read_attested_commit(connection: AsyncConnection) -> str:
    return str((await connection.execute(select(world.c.attested_commit))).scalar_one())


async def read_reserve(connection: AsyncConnection) -> int:
    held = select(func.coalesce(func.sum(agents.c.standing), 0)).scalar_subquery()
    return int((await connection.execute(select(world.c.standing_supply - held))).scalar_one())


@asynccontextmanager
async def roster_to_load(
    database: Database, repository: Path
) -> AsyncIterator[CommittedRoster | None]:
    """Does git's part of a load, if one is due. Nothing else is attested during the block."""

    async def is_due() -> bool:
        async with database.autocommit() as connection:
            return await roster_is_stale(connection) and await is_between_ticks(connection)

    if not await is_due():
        yield None
        return
    async with repository_lock(database):
        async with database.autocommit() as connection:
            state = (await connection.execute(select(world))).first()
        yield await asyncio.to_thread(_checked_out, repository, state) if await is_due() else None


def _checked_out(repository: Path, state: WorldRow | None) -> CommittedRoster:
    commit = (state and state.attested_commit) or found_repository(repository)
    if state and state.roster_commit and state.roster_commit != commit:
        check_out(repository, state.roster_commit, commit)
    tree = read_tree(repository, commit)
    files = read_tree_agents(tree)
    named = {key for file in files if file.agent for key in named_by(file.agent)}
    used = {key: source for key, source in abilities_in(tree).items() if key in named}
    return CommittedRoster(
        commit, files, {str(n): t for n, t in read_framings(tree).items()} | used
    )


async def load_roster(log: Log, roster: CommittedRoster, parameters: Parameters) -> None:
    """Every file counts afresh, an archived agent's too."""
    state, files = (await log.connection.execute(select(world))).one(), roster.files
    valid = {file.agent.name: file.agent for file in files if file.agent}
    invalid = {file.path.stem.lower() for file in files if file.problems}
    rows = await log.connection.execute(select(agents).order_by(agents.c.name))
    known = {row.name: row for row in rows}
    for name, row in known.items():
        if name not in valid and (departure := _departure(row, invalid)):
            await log.append(departure)
    for name, agent in valid.items():
        await _seat(log, agent, known.get(name), name in state.revive, parameters)
    framings = {name: await _kept(log, text) for name, text in roster.framings.items()}
    await log.append(
        events.RosterLoaded(
            commit=roster.commit, contract_version=CONTRACT_VERSION, framings=framings
        )
    )


def _departure(row: AgentRow, invalid: Collection[str]) -> events.Payload | None:
    if row.name not in invalid:
        retired = events.AgentArchived(agent=row.name, reason="retired")
        return None if row.status == "archived" else retired
    quarantined = events.AgentQuarantined(agent=row.name, reason="invalid")
    return quarantined if row.status == "active" else None


async def _seat(
    log: Log, agent: AgentFile, row: AgentRow | None, wanted_back: bool, parameters: Parameters
) -> None:
    revised = row is not None and row.digest != agent.digest
    if revised:
        await log.append(events.AgentRevised(**await _definition(log, agent)))
    if row is None:
        if standing := await _grant(log.connection, parameters):
            await log.append(
                events.AgentAdmitted(**await _definition(log, agent), standing=standing)
            )
    elif row.status != "active" and (
        revised or wanted_back or row.reason in ("invalid", "retired")
    ):
        kept = row.status == "quarantined"
        standing = row.standing if kept else await _grant(log.connection, parameters)
        if kept or standing:
            await log.append(events.AgentRevived(agent=agent.name, standing=standing))


async def _grant(connection: AsyncConnection, parameters: Parameters) -> int:
    """What a newcomer starts with, or nothing if there is no room for one."""
    size = await connection.scalar(select(func.count()).where(agents.c.status != "archived")) or 0
    reserve = await read_reserve(connection)
    return min(parameters.standing.initial, reserve) if size < parameters.roster.most else 0


async def _kept(log: Log, text: Untrusted) -> events.TextRef:
    return await keep_text(log.connection, text, origin="agent", visibility="public")


async def _definition(log: Log, agent: AgentFile) -> dict[str, Any]:
    hook = agent.hook and await put_blob(log.connection, agent.hook.unquoted.encode(), keep=True)
    return {
        "agent": agent.name,
        "kind": agent.kind,
        "hue": agent.hue,
        "values": agent.values,
        "description": await _kept(log, agent.description),
        "persona": await _kept(log, agent.persona),
        "author": await _kept(log, agent.author) if agent.author else None,
        "hook": hook,
        "digest": agent.digest,
        "abilities": named_by(agent) or None,
    }


async def note_direct_push(database: Database, repository: Path) -> None:
    """Such a commit is never loaded. This puts the attempt in the log."""
    async with repository_lock(database):
        head = await asyncio.to_thread(git_line, repository, "rev-parse", "refs/heads/main")
        async with database.autocommit() as connection:
            state = (await connection.execute(select(world))).one()
    if head not in (state.roster_commit, state.attested_commit):
        refused = events.CageRefused(act="direct_push", commit=head)
        await append_once(database, refused, key=f"cage/push/{head}")
