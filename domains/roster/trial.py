"""Tries agents on made-up ideas, hooks and all, before they meet real ones."""

import asyncio
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Final

from contract.agent import AgentFile
from contract.features import FEATURE_MAX, FEATURES
from contract.hooks import idea_as_seen, outcome_as_seen
from contract.parameters import TriageRules
from contract.text import quote_for_terminal
from domains.roster.abilities import try_tools
from domains.roster.agent_files import read_agent_files
from domains.roster.hook_calls import NO_MEMORY, HookFaulted, run_hook
from mind import triage
from mind.chance import draw
from substrate.encoder.norms import shipped_norms
from substrate.runners.interpreter import Interpreter

_RULES: Final = TriageRules()
_IDEAS: Final = [
    {name: draw(0, n, name) % (FEATURE_MAX + 1) for name in FEATURES} for n in range(30)
]
_OUTCOMES: Final = [
    outcome_as_seen(1, "graduated", 4000, -3, _IDEAS[1]),
    outcome_as_seen(2, "abandoned", -5000, None, _IDEAS[2]),
    outcome_as_seen(3, "answered", 0, 6, _IDEAS[3]),
]


def try_values(agent: AgentFile) -> list[str]:
    spent = triage.allocate(agent.name, _scores(agent), _RULES)
    return (
        [] if sum(map(abs, spent.points)) == _RULES.points else [f"{agent.name} reacts to nothing."]
    )


async def try_agents(agents: Iterable[AgentFile], sandbox: Interpreter) -> list[str]:
    """Returns its complaints."""
    complaints = []
    for agent in agents:
        complaints += try_values(agent)
        scores = _scores(agent)
        places = triage.allocate(agent.name, scores, _RULES).places
        ideas = [idea_as_seen(place, int(scores[place]), _IDEAS[place]) for place in places]
        try:
            if agent.hook:
                await _three_ticks(agent.hook.unquoted, ideas, sandbox)
        except HookFaulted as faulted:
            complaints.append(
                f"The hook of {agent.name} fails: {quote_for_terminal(faulted.detail)}"
            )
    return complaints


def _scores(agent: AgentFile) -> triage.Scores:
    norms = shipped_norms(for_encoder=False)
    deviations = triage.deviations_milli([(features, norms) for features in _IDEAS])
    return triage.natural_scores_milli(agent.values, deviations, _RULES.gain)


async def _three_ticks(source: str, ideas: list[dict[str, Any]], sandbox: Interpreter) -> None:
    memory = NO_MEMORY
    for seen, outcomes in ((ideas[:1], []), (ideas, _OUTCOMES), (ideas, [])):
        memory = (
            await run_hook(sandbox, source, {"ideas": seen, "outcomes": outcomes}, memory)
        ).memory


async def _try_files(paths: Sequence[Path]) -> list[str]:
    tools = {
        f"tools/{path.name}": path.read_bytes() for path in paths if path.parent.name == "tools"
    }
    files = read_agent_files(path for path in paths if path.parent.name != "tools")
    async with Interpreter() as sandbox:
        faults = await try_agents([file.agent for file in files if file.agent], sandbox)
        faults += await try_tools(tools, sandbox)
    return [line for file in files for line in file.complaints()] + faults


if __name__ == "__main__":
    sys.exit("\n".join(asyncio.run(_try_files(list(map(Path, sys.argv[1:]))))) or 0)
