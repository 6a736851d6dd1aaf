"""The owner's changes to the roster: applying edits, and bringing an agent back."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy.ext.asyncio import AsyncConnection

from contract.errors import Conflict, InvalidRequest
from contract.events import RosterAttested
from domains.roster import checks
from domains.roster.abilities import try_tools
from domains.roster.checks import RosterChange
from domains.roster.loading import read_attested_commit, read_reserve
from domains.roster.queries import read_agent, read_hues, read_members
from domains.roster.repository import repository_lock
from domains.roster.trial import try_agents
from domains.world.queries import read_parameters
from mind.roster import Member
from substrate.db.database import Database
from substrate.db.log import appending
from substrate.git.trees import Edits, Tree, commit_edits, read_tree
from substrate.runners.interpreter import Interpreter


async def apply_edits(
    database: Database, repository: Path, parent: str, base: Tree, edits: Edits
) -> str:
    """Checks them as a patch is checked, and attests their commit, which it returns."""
    _refuse(checks.outside_the_cage(edits) or checks.breaches_of_contract(base, edits))
    change = RosterChange.of(base, edits)
    async with Interpreter() as sandbox:
        _refuse(await try_agents(change.changed, sandbox) + await try_tools(edits, sandbox))
    async with repository_lock(database):
        async with database.snapshot() as connection:
            if await read_attested_commit(connection) != parent:
                raise Conflict("The roster changed while this was being checked.", "Run it again.")
            _refuse(await broken_bounds(connection, change))
        commit = await asyncio.to_thread(
            commit_edits, repository, parent, edits, "Apply the owner's edits"
        )
        async with appending(database) as log:
            # A tick may have archived an agent while git worked.
            _refuse(await broken_bounds(log.connection, change))
            await log.append(RosterAttested(commit=commit))
    return commit


async def revive(database: Database, name: str) -> str:
    """Returns its name. The engine validates its file again when it loads it."""
    async with repository_lock(database), appending(database) as log:
        connection = log.connection
        agent = await read_agent(connection, name)
        if agent.status == "active":
            raise Conflict(
                f"{agent.name} is active.",
                "Name one that is not.",
                commands=["agents list --archived"],
            )
        if agent.reason in ("invalid", "retired"):
            raise Conflict(
                f"{agent.name} has no valid file on the roster.",
                "Give it one with `human42 agents apply`.",
            )
        most = (await read_parameters(connection)).roster.most
        if agent.status == "archived" and len(await read_members(connection)) >= most:
            raise Conflict(f"The roster is full, at {most} agents.", "Nothing was changed.")
        commit = await read_attested_commit(connection)
        await log.append(RosterAttested(commit=commit, revive=(agent.name,)))
    return agent.name


async def try_idle_agent(database: Database, repository: Path, name: str) -> None:
    """Raises if its hook fails. The console leaves this out, since the api runs no agent's code."""
    async with database.autocommit() as connection:
        agent, commit = await read_agent(connection, name), await read_attested_commit(connection)
    file = checks.agents_in(read_tree(repository, commit)).get(agent.name)
    if file and agent.status != "active":
        async with Interpreter() as sandbox:
            _refuse(await try_agents([file], sandbox))


async def broken_bounds(connection: AsyncConnection, change: RosterChange) -> list[str]:
    members, parameters = await read_members(connection), await read_parameters(connection)
    # Newcomers that were attested during this tick are in the base, and not yet members.
    known = await read_hues(connection)
    awaited = {
        name: Member(agent.kind, agent.values, parameters.standing.initial)
        for name, agent in change.before.items()
        if name not in known
    }
    reserve = await read_reserve(connection) - sum(each.standing for each in awaited.values())
    return checks.out_of_bounds(change, members | awaited, reserve, parameters)


def _refuse(complaints: Sequence[str]) -> None:
    if complaints:
        listed = "".join(f"  {line}\n" for line in complaints)
        raise InvalidRequest(f"That does not pass its checks:\n{listed}", "Nothing was changed.")
