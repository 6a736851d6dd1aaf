"""A workload's plan, once it has been checked. Its stages come in the order that was written."""

from typing import Final, Literal

from contract.shape import Shape
from contract.text import Untrusted

StageKind = Literal["run", "infer", "decide", "implement"]

PLAN_MAX_BYTES: Final = 1_000_000
# These three keep a workflow's history well within what Temporal allows.
STAGES_MAX: Final = 500
IMPLEMENT_STAGES_MAX: Final = 10
NEEDS_MAX: Final = 10_000
VERIFY_COMMANDS_MAX: Final = 20
STAGE_ID_MAX_CHARS: Final = 64


class PlanStage(Shape):
    id: str
    needs: tuple[str, ...] = ()
    kind: StageKind
    # The command, the prompt, the question or the task.
    text: Untrusted
    # Of a decision: its options, and those with which the plan goes on.
    options: tuple[Untrusted, ...] = ()
    expect: tuple[Untrusted, ...] = ()


class Plan(Shape):
    stages: tuple[PlanStage, ...]
    verify: tuple[Untrusted, ...] = ()

    @property
    def needs(self) -> list[tuple[int, ...]]:
        """By the stages' places. One more comes last, for the verification of all their changes."""
        place = {stage.id: number for number, stage in enumerate(self.stages)}
        needs = [tuple(place[each] for each in stage.needs) for stage in self.stages]
        needed = {number for each in needs for number in each}
        return [*needs, tuple(n for n in range(len(self.stages)) if n not in needed)]
