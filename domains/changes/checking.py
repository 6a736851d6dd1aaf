"""Checks a patch on a clean copy of its base."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final, Literal

from contract.hooks import SIGNATURE
from contract.runs import RunRequest
from contract.tasks import Check
from domains.changes.render.gate import RenderGate, Verdict
from domains.roster import checks
from domains.roster.trial import try_values
from substrate.git.patches import diff_of
from substrate.git.trees import Edits, Tree, edited, edits_between
from substrate.runners.runner import TREE, Job, Runner

# A patch that passes every check, and needs the sandbox for it. It is never merged.
CANARY_EDITS: Final[Edits] = {
    "agents/facet/runner-canary.md": b"---\ncontract_version: 1\nname: runner-canary\nkind: facet\n"
    b"description: Proves the way.\nhue: 50\nvalues:\n  evidence: 5\n---\nYou sing.\n",
    "agents/facet/runner-canary.py": f"{SIGNATURE}:\n    return [0 for idea in ideas]\n".encode(),
}
# Leaves the processor to the hooks, which a tick is waiting for.
_RUNS_AT_ONCE: Final = 2
_TRY_HOOKS: Final = (sys.executable, "-P", "-m", "domains.roster.trial")


@dataclass(frozen=True)
class CheckedPatch:
    """What each check has against a patch, or why the checks could not be made."""

    fault: Literal["no_sandbox", "no_browser", "deadline"] | None = None
    diff: str = ""
    files: Sequence[str] = ()
    complaints: Mapping[Check, list[str]] = field(default_factory=dict)
    drawn: Verdict | None = None


class PatchChecker:
    def __init__(self, runner: Runner, browser: str | None = None) -> None:
        self._runner = runner
        self._render_gate = RenderGate(runner, browser)
        # One browser at a time, which keeps no other patch waiting.
        self._browser_place = asyncio.Semaphore(1)
        self._places = asyncio.Semaphore(_RUNS_AT_ONCE)

    async def check(
        self,
        request: RunRequest,
        base: Tree,
        edits: Edits,
        confirm_start: Callable[[], Awaitable[object]] | None = None,
    ) -> CheckedPatch:
        """`confirm_start` is awaited when its turn has come, and raises if it may not start."""
        place = self._browser_place if "render" in request.checks else self._places
        try:
            async with place, asyncio.timeout(request.limits.seconds):
                if confirm_start:
                    await confirm_start()
                return await self._check(request, base, edits)
        except TimeoutError:
            return CheckedPatch("deadline")

    async def _check(self, request: RunRequest, base: Tree, edits: Edits) -> CheckedPatch:
        # Always, since nothing may be written before it.
        found: dict[Check, list[str]] = {
            "paths": checks.outside_the_cage(edits) or checks.too_much(edits)
        }
        if found["paths"]:
            return CheckedPatch(complaints=found)
        edits = edits_between(base, after := edited(base, edits))
        if "contract" in request.checks:
            found["contract"] = await asyncio.to_thread(checks.breaches_of_contract, base, edits)
        if "canary" in request.checks:
            change = await asyncio.to_thread(checks.RosterChange.of, base, edits)
            found["canary"] = [line for agent in change.changed for line in try_values(agent)]
        if "hooks" in request.checks:
            found["hooks"] = []
            if hooked := [f"{TREE}/{p}" for p in edits if p.endswith(".py") and edits[p]]:
                job = Job([*_TRY_HOOKS, *hooked], after, limits=request.limits)
                tried = await self._runner.run(job)
                if tried.fault in ("no_sandbox", "time"):
                    return CheckedPatch("deadline" if tried.fault == "time" else "no_sandbox")
                if tried.fault:
                    found["hooks"] = tried.output.splitlines() or ["Trying the hooks was stopped."]
        drawn = None
        if "render" in request.checks and any(found.values()):
            found["render"] = ["The render gate runs once the other checks pass."]
        elif "render" in request.checks:
            drawn = await self._render_gate.judge(base, after)
            if drawn is None or drawn.trouble:
                return CheckedPatch("no_browser" if drawn else "no_sandbox")
            found["render"] = list(drawn.complaints)
        return CheckedPatch(None, diff_of(base, edits), list(edits), found, drawn)
