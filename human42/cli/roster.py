"""`human42 agents list`, `show`, `apply` and `revive`: the running world's roster."""

import asyncio
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Final

from rich.text import Text

from contract.errors import Conflict, InvalidRequest
from contract.events import RosterAttested
from contract.text import quote_for_terminal, quote_lines_for_terminal
from contract.wording import budget_wording, thought_wording
from domains.roster import checks
from domains.roster.agent_files import read_agent_files
from domains.roster.loading import read_attested_commit, read_reserve, roster_is_stale
from domains.roster.queries import list_agents, read_agent, read_members
from domains.roster.trial import try_agents
from domains.world.queries import latest_tick, read_parameters, read_roster_commit
from human42.cli.contribute import valid_agents
from human42.cli.layout import Entry, agent_name, entries
from human42.cli.output import Output
from human42.cli.owner import Owner, as_owner
from substrate.db.log import appending
from substrate.git.trees import (
    Edits,
    Tree,
    commit_edits,
    edited,
    edits_between,
    laid_over,
    read_tree,
    read_working_tree,
)
from substrate.runners.hooks import HookSandbox

_LOOKS: Final = 50


async def roster(out: Output, *, archived: bool) -> None:
    async with as_owner() as owner, owner.database.snapshot() as connection:
        listed = await list_agents(connection, archived=archived)
    width = max(len(agent.name) for agent in listed.agents)
    for kind, members in groupby(listed.agents, key=lambda agent: agent.kind):
        out.say(Text(kind, "bold"))
        for agent in members:
            name = agent_name(f"  {agent.name:<{width}}", agent.hue)
            line = Text.assemble(
                name,
                f" {agent.standing:>6,}  ",
                (f"({agent.status}) " if agent.reason else "", "red"),
                quote_for_terminal(agent.description),
            )
            out.console.print(line, no_wrap=True, overflow="ellipsis")
    out.say("", f"{len(listed.agents)} agents, each with its standing.")
    out.done(listed.wire())


async def show(out: Output, name: str) -> None:
    async with as_owner() as owner, owner.database.snapshot() as connection:
        agent = await read_agent(connection, name)
    out.say(
        Entry(
            "Agent",
            agent_name(agent.name, agent.hue),
            f" ({agent.kind}): {quote_for_terminal(agent.description)}",
        ),
        Entry("Status", f"{thought_wording.agent_status(agent)} Standing {agent.standing:,}."),
        Entry("Persona", quote_for_terminal(agent.persona)),
        Entry("Values", ", ".join(f"{name} {weight:+d}" for name, weight in agent.values.items())),
        Entry("Model", budget_wording.voiced_by(agent.model)),
        *entries(
            "Fit", (f"{model}: {budget_wording.fit(fit)}" for model, fit in agent.fit.items())
        ),
        *entries("Hook", quote_lines_for_terminal(agent.hook) if agent.hook else []),
    )
    out.done(agent.wire(), [f"agents revive {agent.name}"] if agent.reason else [])


async def apply(out: Output, paths: Sequence[Path]) -> None:
    async with as_owner() as owner:
        async with owner.database.autocommit() as connection:
            parent = await read_attested_commit(connection)
            loaded = await read_roster_commit(connection)
        base = read_tree(owner.folders.roster, parent)
        if paths:
            edits = edits_between(base, edited(base, await _placed(out, paths, base)))
        else:
            # The folder shows the commit that is loaded, which may be behind the attested one.
            shown = read_tree(owner.folders.roster, loaded)
            own = edits_between(shown, read_working_tree(owner.folders.roster))
            edits = laid_over(own, shown, base)
        if not edits:
            out.say("The roster already has all of that.")
            return out.done({"commit": parent, "changed": []})
        commit = await _attest(owner, parent, base, edits)
        await _say_when(out, owner, f"Committed {', '.join(edits)}.")
    out.done({"commit": commit, "changed": list(edits)}, ["agents list"])


async def revive(out: Output, name: str) -> None:
    async with as_owner() as owner:
        async with appending(owner.database) as log:
            agent = await read_agent(log.connection, name)
            commit = await read_attested_commit(log.connection)
            if agent.status == "active":
                raise Conflict(
                    f"{agent.name} is active.",
                    "Name one that is not.",
                    commands=["agents list --archived"],
                )
            file = checks.agents_in(read_tree(owner.folders.roster, commit)).get(agent.name)
            if file is None:
                raise Conflict(
                    f"{agent.name} has no valid file on the roster.",
                    "Give it one with `human42 agents apply`.",
                )
            async with HookSandbox() as sandbox:
                _refuse(await try_agents([file], sandbox))
            most = (await read_parameters(log.connection)).roster.most
            if agent.status == "archived" and len(await read_members(log.connection)) >= most:
                _refuse([f"The roster is full, at {most} agents."])
            await log.append(RosterAttested(commit=commit, revive=(agent.name,)))
        await _say_when(out, owner, f"{agent.name} passed its checks.")
    out.done({"agent": agent.name}, [f"agents show {agent.name}"])


async def _placed(out: Output, paths: Sequence[Path], base: Tree) -> Edits:
    """Each file where its name and kind put it, in place of any of that name."""
    files = read_agent_files(paths)
    edits: dict[str, bytes | None] = {}
    for file, agent in zip(files, await valid_agents(out, files), strict=True):
        edits |= {
            path: None
            for path in base
            if path.startswith("agents/") and Path(path).stem == agent.name
        }
        edits[agent.roster_path] = file.path.read_bytes()
        if agent.hook:
            edits[f"{agent.roster_path.removesuffix('.md')}.py"] = agent.hook.unquoted.encode()
    return edits


async def _attest(owner: Owner, parent: str, base: Tree, edits: Edits) -> str:
    _refuse(checks.outside_the_cage(edits) or checks.breaches_of_contract(base, edits))
    async with HookSandbox() as sandbox:
        _refuse(await try_agents(checks.changed_agents(base, edits), sandbox))
    async with appending(owner.database) as log:
        connection = log.connection
        if await read_attested_commit(connection) != parent:
            raise Conflict("The roster changed while this was being checked.", "Run it again.")
        members = await read_members(connection)
        reserve = await read_reserve(connection)
        _refuse(
            checks.out_of_bounds(base, edits, members, reserve, await read_parameters(connection))
        )
        commit = commit_edits(owner.folders.roster, parent, edits, "Apply the owner's edits")
        await log.append(RosterAttested(commit=commit))
    return commit


def _refuse(complaints: Sequence[str]) -> None:
    if complaints:
        listed = "".join(f"  {line}\n" for line in complaints)
        raise InvalidRequest(f"That does not pass its checks:\n{listed}", "Nothing was changed.")


async def _say_when(out: Output, owner: Owner, done: str) -> None:
    for _ in range(_LOOKS):
        async with owner.database.snapshot() as connection:
            if not await roster_is_stale(connection):
                return out.say(f"{done} The world has loaded it.")
            if (tick := await latest_tick(connection)) and tick.verdicts is None:
                break
        await asyncio.sleep(0.1)
    out.say(f"{done} The world will load it before its next tick.")
