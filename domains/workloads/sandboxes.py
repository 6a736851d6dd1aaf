"""A runner's answers about its sandboxes, and the canary that shows that a new one holds."""

import secrets
from collections.abc import Sequence
from typing import Final

from contract.errors import Human42Error
from contract.runs import Isolation, RunLimits, SandboxOrder, SandboxReport, SandboxView
from contract.text import cleaned
from substrate.runners.runner import ARTIFACT, TREE, Job, ProgramRunner, Sandbox

# A runner's whole answer has 2 KB.
_NAMED_MAX: Final = 12
_TROUBLE_MAX_CHARS: Final = 400
_LIMITS: Final = RunLimits(memory_bytes=200_000_000, processes=64, artifact_bytes=100)
_CANARY: Final = f"""
fail() {{ echo "$1"; exit 1; }}
for tool in git tar timeout awk; do command -v $tool >/dev/null || fail "It has no $tool."; done
[ -z "$(ls -A)" ] || fail "It holds files of an earlier job."
! touch {TREE}/given 2>/dev/null || fail "A job can change its own files."
! env | grep -q ^HUMAN42_ || fail "A job can see the world's environment."
sleep 600 &
cp {TREE}/given {ARTIFACT}
"""


async def tend(runner: ProgramRunner, isolation: Isolation, order: SandboxOrder) -> SandboxReport:
    if order.act == "canary":
        trouble = await _canary_trouble(runner)
        told = None if trouble is None else cleaned(trouble[:_TROUBLE_MAX_CHARS])
        return SandboxReport(isolation=isolation, trouble=told)
    try:
        found = await (runner.sandboxes() if order.act == "list" else runner.remove_abandoned())
    except Human42Error as error:
        return SandboxReport(isolation=isolation, trouble=cleaned(str(error)[:_TROUBLE_MAX_CHARS]))
    return SandboxReport(isolation=isolation, count=len(found), sandboxes=_oldest(found))


def _oldest(found: Sequence[Sandbox]) -> list[SandboxView]:
    oldest = sorted(found, key=lambda each: each.since)[:_NAMED_MAX]
    return [SandboxView(**vars(each)) for each in oldest]


async def _canary_trouble(runner: ProgramRunner) -> str | None:
    given, name = secrets.token_bytes(32), f"canary-{secrets.token_hex(4)}"
    ran = await runner.run(Job(["sh", "-c", _CANARY], {"given": given}, limits=_LIMITS, name=name))
    if ran.fault:
        return ran.output.strip() or f"The trial job ended with the fault '{ran.fault}'."
    if ran.artifact != given:
        return "The trial job's file did not come back as it was sent."
    if any(name in each.name for each in await runner.sandboxes()):
        return "The trial job's sandbox is still there."
    return None
