"""Checks a patch on a clean copy of its base."""

import asyncio
import shutil
import sys
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, Literal

from contract.hooks import SIGNATURE
from contract.runs import RunRequest, RunState
from contract.tasks import Check
from domains.roster import checks
from domains.roster.trial import try_values
from substrate.git.patches import diff_of
from substrate.git.trees import Edits, Tree, edited, edits_between, read_working_tree
from substrate.runners.bubblewrap import TREE, NoSandbox, run_confined

# A patch that passes every check, and needs the sandbox for it. It is never merged.
CANARY_EDITS: Final[Edits] = {
    "agents/facet/runner-canary.md": b"---\ncontract_version: 1\nname: runner-canary\nkind: facet\n"
    b"description: Proves the way.\nhue: 50\nvalues:\n  evidence: 5\n---\nYou sing.\n",
    "agents/facet/runner-canary.py": f"{SIGNATURE}:\n    return [0 for idea in ideas]\n".encode(),
}
# Leaves the processor to the hooks, which a tick is waiting for.
_RUNS_AT_ONCE: Final = 2
_TRY_HOOKS: Final = (sys.executable, "-P", "-m", "domains.roster.trial")


@dataclass
class Run:
    request: RunRequest
    state: RunState = "pending"
    fault: Literal["no_sandbox", "deadline"] | None = None
    patch: str = ""
    files: Sequence[str] = ()
    complaints: dict[Check, list[str]] = field(default_factory=dict)


class PatchChecker:
    def __init__(self, folder: Path) -> None:
        """The folder is its own, and whatever an earlier process left there goes."""
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        self._folder = folder
        self._places = asyncio.Semaphore(_RUNS_AT_ONCE)

    async def carry_out(
        self,
        run: Run,
        base: Tree,
        edits: Edits,
        ask_leave: Callable[[], Awaitable[object]] | None = None,
    ) -> None:
        """`ask_leave` is awaited when the run's turn has come, and raises if it may not start."""
        try:
            async with self._places, asyncio.timeout(run.request.limits.seconds):
                if ask_leave:
                    await ask_leave()
                run.state = "running"
                with tempfile.TemporaryDirectory(dir=self._folder) as tree:
                    await _check(run, Path(tree), base, edits)
            run.state = "completed"
        except TimeoutError:
            run.state, run.fault = "failed", "deadline"
        except NoSandbox:
            run.state, run.fault = "failed", "no_sandbox"
        except asyncio.CancelledError:
            run.state = "cancelled"
            raise


async def _check(run: Run, tree: Path, base: Tree, edits: Edits) -> None:
    wanted, found = run.request.checks, run.complaints
    # Always, since nothing may be written before it.
    found["paths"] = checks.outside_the_cage(edits) or checks.too_much(edits)
    if found["paths"]:
        return
    # Not in a thread, which a cancellation would leave writing into a tree that is being removed.
    edits = _materialise(tree, base, edits)
    run.patch, run.files = diff_of(base, edits), list(edits)
    agents = await asyncio.to_thread(checks.changed_agents, base, edits)
    if "contract" in wanted:
        found["contract"] = await asyncio.to_thread(checks.breaches_of_contract, base, edits)
    if "canary" in wanted:
        found["canary"] = [line for agent in agents for line in try_values(agent)]
    if "hooks" in wanted:
        found["hooks"] = []
        if hooked := [f"{TREE}/{path}" for path in edits if path.endswith(".py") and edits[path]]:
            tried = await run_confined([*_TRY_HOOKS, *hooked], tree, run.request.limits)
            if tried.status:
                found["hooks"] = tried.output.splitlines() or ["Trying the hooks was stopped."]


def _materialise(tree: Path, base: Tree, edits: Edits) -> Edits:
    """Returns the edits as they are on disk."""
    for name, content in edited(base, edits).items():
        if (path := tree / name).resolve().is_relative_to(tree.resolve()):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    written = edits_between(base, read_working_tree(tree))
    return {name: content for name, content in written.items() if name in edits}
