"""`human42 agents list`, `show`, `apply` and `revive`: the running world's roster."""

import asyncio
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Final

from rich.text import Text

from contract.text import quote_for_terminal, quote_lines_for_terminal
from contract.wording import budget_wording, thought_wording
from domains.roster import service
from domains.roster.agent_files import read_agent_files
from domains.roster.loading import read_attested_commit, roster_is_stale
from domains.roster.queries import list_agents, read_agent
from domains.world.queries import latest_tick, read_roster_commit
from human42.cli.contribute import valid_agents
from human42.cli.layout import Entry, agent_name, entries
from human42.cli.output import Output
from human42.cli.owner import Owner, as_owner
from mind.cage import is_renderer_file
from substrate.git.trees import (
    Edits,
    Tree,
    edited,
    edits_between,
    laid_over,
    read_tree,
    read_working_tree,
)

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
        commit = await service.apply_edits(
            owner.database, owner.folders.roster, parent, base, edits
        )
        await _say_when(out, owner, f"Committed {', '.join(edits)}.")
        if any(map(is_renderer_file, edits)):
            out.say(
                "The renderer goes to visitors now, and no browser has tried it: look at the "
                "front page. To undo it, run: human42 renderer rollback"
            )
    out.done({"commit": commit, "changed": list(edits)}, ["agents list"])


async def revive(out: Output, name: str) -> None:
    async with as_owner() as owner:
        await service.try_idle_agent(owner.database, owner.folders.roster, name)
        revived = await service.revive(owner.database, name)
        await _say_when(out, owner, f"{revived} passed its checks.")
    out.done({"agent": revived}, [f"agents show {revived}"])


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
            edits[agent.hook_path] = agent.hook.unquoted.encode()
    return edits


async def _say_when(out: Output, owner: Owner, done: str) -> None:
    for _ in range(_LOOKS):
        async with owner.database.snapshot() as connection:
            if not await roster_is_stale(connection):
                return out.say(f"{done} The world has loaded it.")
            if (tick := await latest_tick(connection)) and tick.verdicts is None:
                break
        await asyncio.sleep(0.1)
    out.say(f"{done} The world will load it before its next tick.")
