"""`human42 agents new`, `validate`, `try` and `schema`: what a contributor does with a file."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from contract import figures
from contract.agent import HUE_MAX, AgentFile
from contract.agent_file import InvalidAgentFile, parse_agent_file
from contract.agent_schema import SCHEMA
from contract.errors import Conflict, InvalidRequest
from contract.features import CONTRACT_VERSION
from contract.hooks import SIGNATURE, idea_as_seen
from contract.text import quote_for_terminal
from contract.trial import Trial, Tried
from domains.roster.agent_files import ReadFile, read_agent_files
from domains.roster.hook_calls import HookFaulted, run_hook
from domains.roster.repository import LAUNCH_ROSTER
from domains.roster.trial import try_agents
from human42.cli.layout import Entry
from human42.cli.output import Output
from mind.chance import draw
from substrate.runners.interpreter import Interpreter
from substrate.settings.folders import Folders

_SCAFFOLD = """\
---
contract_version: {version}
name: {name}
kind: {kind}
description: Say in one line what it is like.
hue: {hue}
# From -10 to 10. `human42 agents schema` lists every feature.
values:
  long_term_value: 6
  safety_risk: -4
---
Tell it, in about 60 words, what it cares for, what it cannot stand, and how it speaks.
"""
_HOOK_SCAFFOLD = f'''\
"""Say what this adds to its character."""


{SIGNATURE}:
    # One move for each idea, from -3 to 3. What is put in `memory` is there again next time.
    return [0 for idea in ideas]
'''


async def new(out: Output, name: str, kind: str, folder: Path, *, hook: bool) -> None:
    fields = {"version": CONTRACT_VERSION, "hue": draw(0, name.lower()) % (HUE_MAX + 1)}
    try:
        agent = parse_agent_file(
            _SCAFFOLD.format(name=json.dumps(name), kind=json.dumps(kind), **fields)
        )
    except InvalidAgentFile as invalid:
        raise InvalidRequest(invalid.problems[0].cause, invalid.problems[0].remedy) from None
    path = folder / f"{agent.name}.md"
    files = {path: _SCAFFOLD.format(name=agent.name, kind=agent.kind, **fields)}
    files |= {path.with_suffix(".py"): _HOOK_SCAFFOLD} if hook else {}
    if taken := [each for each in files if each.exists()]:
        raise Conflict(f"{taken[0]} exists already.", "Choose another name, or another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for each, content in files.items():
        each.write_text(content, encoding="utf-8")
    trying = f'agents try {shlex.quote(str(path.absolute()))} "Plant a tree for every birth"'
    out.say(f"Wrote {' and '.join(map(str, files))}.")
    out.suggest("Give it a character, then try it:", trying)
    out.done({"path": str(path), "files": list(map(str, files))}, [trying])


async def schema(out: Output) -> None:
    out.console.print(json.dumps(SCHEMA, indent=2), soft_wrap=True)
    out.done(SCHEMA)


async def valid_agents(out: Output, files: Sequence[ReadFile]) -> list[AgentFile]:
    """Ends the command if any is not."""
    agents = [file.agent for file in files if file.agent]
    complaints = [line for file in files for line in file.complaints()]
    invalid = len(files) - len(agents)
    if hooked := [agent for agent in agents if agent.hook]:
        async with Interpreter() as sandbox:
            complaints += (faults := await try_agents(hooked, sandbox))
        invalid += len(faults)
    if invalid:
        error = InvalidRequest(
            f"{invalid} of {len(files)} agent files cannot be loaded:\n"
            + "".join(f"  {line}\n" for line in complaints),
            f"Mend {'them' if invalid > 1 else 'it'} and validate again.",
        )
        problems = [{"file": str(f.path)} | each.wire() for f in files for each in f.problems]
        out.fail(error, {"valid": len(files) - invalid, "problems": problems})
    return agents


async def validate(out: Output, paths: Sequence[Path]) -> None:
    own = Folders.from_environment().roster / "agents"
    agents = await valid_agents(
        out, read_agent_files(paths or [own if own.exists() else LAUNCH_ROSTER])
    )
    if len(agents) == 1:
        weights = ", ".join(f"{name} {weight:+d}" for name, weight in agents[0].values.items())
        out.say(
            f"Valid: {agents[0].name} ({agents[0].kind}, hue {agents[0].hue}) values {weights}."
        )
    else:
        out.say(f"All {len(agents)} agent files are valid.")
    out.done({"valid": len(agents), "agents": [agent.wire() for agent in agents]})


async def try_out(out: Output, path: Path, typed: str) -> None:
    from domains.thoughts.intake import thought_text
    from human42.stack.one_off_workers import run_one_off
    from human42.stack.progress import Progress
    from substrate.settings.loading import load_settings

    if path.is_dir():
        raise InvalidRequest(f"{path} is a folder.", "Name one agent's file.")
    (agent,) = await valid_agents(out, read_agent_files([path]))
    trial = Trial(agent=agent, thought=thought_text(typed))
    folders = Folders.from_environment()
    lines = run_one_off(
        "trial",
        load_settings(folders.config),
        folders,
        Progress(out.aside),
        trial.model_dump_json(),
    )
    (tried,) = [Tried.model_validate_json(line) async for line in lines]
    move_milli, effect = await _hook_effect(agent, tried)
    likeness = tried.nearest_likeness_milli / 1000
    theirs = figures.signed(tried.nearest_score_milli / 1000, 1)
    vote = f"{figures.signed(tried.stance)} on {tried.model}: "
    out.say(
        Entry("Score", f"{figures.signed(tried.score_milli / 1000, 1)}, from its values alone"),
        Entry("Hook", effect),
        Entry(
            "Vote",
            vote,
            quote_for_terminal(tried.rationale),
        ),
        Entry(
            "Nearest", f"{tried.nearest}, whose values are {likeness:.2f} alike, scores {theirs}"
        ),
        Entry("Cost", figures.dollars(tried.cost_micros)),
    )
    moved = {} if move_milli is None else {"hookMoveMilli": move_milli}
    out.done(tried.wire() | moved, [f"agents apply {shlex.quote(str(path.absolute()))}"])


async def _hook_effect(agent: AgentFile, tried: Tried) -> tuple[int | None, str]:
    if agent.hook is None:
        return None, "It has none."
    view = {"ideas": [idea_as_seen(1, tried.score_milli, tried.features)], "outcomes": []}
    try:
        async with Interpreter() as sandbox:
            first = await run_hook(sandbox, agent.hook.unquoted, view)
            second = await run_hook(sandbox, agent.hook.unquoted, view, first.memory)
    except HookFaulted as faulted:
        return None, f"It fails: {quote_for_terminal(faulted.detail)}"
    once, twice = (figures.signed(each.moves_milli[0] / 1000, 1) for each in (first, second))
    return first.moves_milli[0], f"moves that by {once} at first sight, and by {twice} a tick later"
