"""Why a workload's stage failed or waits."""

from collections.abc import Sequence
from typing import Final

from contract.figures import size
from contract.runs import RunFault, RunLimits
from contract.vocabulary import Failure
from contract.wording.thought_wording import FAILURE
from contract.workloads import CHANGES_MAX_BYTES

NO_IMPLEMENTER: Final = (
    'The plan has an "implement" stage, and no model is the implementer.',
    "Add a model with that role, of another family than those that voice the agents.",
)
NO_ENGINE: Final = "The world is stopped, or its engine does not answer. It waits for that."
NO_RUNNER: Final = "No runner is connected. It carries on when one is."
HELD: Final = "The mind is held. It carries on after `human42 resume`."
QUEUED: Final = "It waits for its turn."
CANCELLING: Final = "It is being cancelled."
LOST: Final = "Its runner was lost several times, or gave no usable answer."
FAULT: Final = "Human42 met a fault of its own. The world's logs say more."
TOO_MANY_CHANGES: Final = (
    f"The changes are over {size(CHANGES_MAX_BYTES)}. Have .gitignore leave out what is built."
)
UNCOLLECTED: Final = "Its changes could not be collected. Its log says why."
NO_RESULTS: Final = "The verification did not come to its end."
NO_STEPS_LEFT: Final = "The implementer took all of its steps, and did not finish."
NO_CHANGE: Final = "The implementer finished without changing anything. Its log says why."
# For the implementer.
UNUSABLE: Final[dict[Failure, str]] = {
    "cut_off": "Your reply was too long, and nothing was done. Work in smaller parts.",
    "invalid_reply": "Your reply was not the JSON that is asked for, and nothing was done.",
}
TIMED_OUT_STATUS: Final = 124
_NAMED_MAX: Final = 5


def stopped(fault: RunFault, status: int | None, limits: RunLimits, output: str) -> str:
    return {
        "error": f"It exited with status {status}.",
        "time": f"It was stopped after {limits.seconds:g} seconds, its time limit.",
        "memory": f"It was stopped at its memory limit of {size(limits.memory_bytes)}.",
        "disk": f"It filled its disk, whose limit is {size(limits.disk_bytes)}.",
        "artifact": TOO_MANY_CHANGES,
        "no_sandbox": f"The runner could not make a sandbox. {output[:500]}".strip(),
    }[fault]


def unanswered(reason: Failure) -> str:
    special: dict[Failure, str] = {
        "no_budget": "the call did not fit in the workload's purse, or under the spending cap",
        "too_long": "its prompt does not fit its model's context",
    }
    return f"It got no answer: {special.get(reason) or FAILURE[reason]}."


def clash(stages: Sequence[str], paths: Sequence[str]) -> str:
    named, changed = _some(list(map(repr, stages))), _some(paths or ["a folder"])
    return (
        f"The stages {named} clash: they change {changed} in different ways, and neither needs "
        "the other. Have one of them need the other."
    )


def unverified(failed: int, of: int) -> str:
    return "The verification failed." if of == 1 else f"{failed} of {of} verifications failed."


def _some(names: Sequence[str]) -> str:
    more = [f"{len(names) - _NAMED_MAX:,} more"] if len(names) > _NAMED_MAX else []
    *first, last = [*names[:_NAMED_MAX], *more]
    return f"{', '.join(first)} and {last}" if first else last
