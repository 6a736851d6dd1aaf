"""The mind's tools and skills: finding them in a tree, and running a tool in the interpreter."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Final

from contract.abilities import ability_problem, key_of, parse_tool, source_of
from contract.agent import AgentFile
from contract.runs import RunLimits
from contract.text import Untrusted, cleaned, printable, quote_for_terminal, shortened
from substrate.git.trees import Tree, read_working_tree
from substrate.runners.runner import Job, Outcome, Runner

RESULT_MAX_CHARS: Final = 2000
_LIMITS: Final = RunLimits(seconds=1, memory_bytes=32_000_000, output_bytes=RESULT_MAX_CHARS)
_CALL: Final = "import json as _json\n_json.dumps(run(**_json.loads(_given)))"


@cache
def _shipped() -> dict[str, bytes]:
    tree = read_working_tree(Path(str(files("roster"))))
    return {path: content for path, content in tree.items() if key_of(path)}


def abilities_in(tree: Tree) -> dict[str, Untrusted]:
    """The source of each valid one, by its key. A tree's own replace those that are shipped."""
    return {
        key: Untrusted(source_of(content))
        for path, content in {**_shipped(), **tree}.items()
        if (key := key_of(path)) and not ability_problem(path, content)
    }


def named_by(agent: AgentFile) -> list[str]:
    tools, skills = agent.tools or (), agent.skills or ()
    return [*(f"tools/{name}" for name in tools), *(f"skills/{name}" for name in skills)]


async def run_tool(interpreter: Runner, source: str, arguments: Mapping[str, Any]) -> Outcome:
    files = {"tool.py": source.encode()}
    return await interpreter.run(Job(("tool.py", _CALL), files, json.dumps(arguments), _LIMITS))


async def calculate(interpreter: Runner, code: str) -> Outcome:
    """The value of its last line."""
    files = {"sum.py": printable(code).encode()}
    return await interpreter.run(Job(("sum.py", ""), files, limits=_LIMITS))


async def try_tools(files: Mapping[str, bytes | None], interpreter: Runner) -> list[str]:
    """Runs the examples of each tool among the files, and returns its complaints."""
    complaints = []
    for path, content in files.items():
        if not (content and path.startswith("tools/")) or ability_problem(path, content):
            continue
        for number, (arguments, right) in enumerate(parse_tool(source_of(content)).examples, 1):
            ran = await run_tool(interpreter, source_of(content), arguments)
            with suppress(ValueError):
                if not ran.fault and json.loads(ran.output) == right:
                    continue
            said = quote_for_terminal(shortened(cleaned(ran.output), 300))
            complaints.append(
                f"Example {number} of {path} {'fails' if ran.fault else 'gives'} {said}"
            )
    return complaints
