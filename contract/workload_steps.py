"""What a workload's workflow and its activities say to each other. Stages go by number."""

from typing import Final

from contract.runs import JobRequest, JobResult, RunState, SandboxOrder, SandboxReport
from contract.shape import Shape
from contract.steps import ENGINE_QUEUE, INTAKE_QUEUE, RUNNER_QUEUE, Nothing, Step

# The kind of failure of a workflow that did its work, and whose plan failed.
PLAN_FAILED: Final = "PlanFailed"


def workload_workflow_id(workload: str) -> str:
    return f"workload-{workload}"


class WorkloadRef(Shape):
    workload: str


class StageGraph(Shape):
    """For each stage, those that it needs."""

    needs: tuple[tuple[int, ...], ...] = ()
    parallel: int = 1


class StageRef(WorkloadRef):
    stage: int


class StageNews(StageRef):
    """The job that has just ended, if one has, and what its runner said, as it came."""

    job: str | None = None
    said: str | None = None


class StageMove(Shape):
    """A stage that is running has a job for a runner, or else waits for a model."""

    state: RunState
    job: JobRequest | None = None
    stops_plan: bool = False


class Ending(WorkloadRef):
    """A workload whose stages are over, and whose end is yet to be recorded."""

    cancelled: bool


class Ended(Shape):
    """How a workload ended."""

    # None if it had ended before.
    state: RunState | None = None


class Tidied(Shape):
    """What is left to do once old workloads have been cleaned up."""

    wants_canary: bool = False


class CanaryNews(Shape):
    said: str


OPEN_WORKLOAD: Final = Step("open_workload", ENGINE_QUEUE, WorkloadRef, StageGraph)
ADVANCE_STAGE: Final = Step("advance_stage", ENGINE_QUEUE, StageNews, StageMove, slow=True)
END_WORKLOAD: Final = Step("end_workload", ENGINE_QUEUE, Ending, Ended)
CONSULT: Final = Step("consult", INTAKE_QUEUE, StageRef, Nothing)
RUN_JOB: Final = Step("run_job", RUNNER_QUEUE, JobRequest, JobResult)

TIDY_WORKLOADS: Final = Step("tidy_workloads", ENGINE_QUEUE, Nothing, Tidied, slow=True)
JUDGE_CANARY: Final = Step("judge_canary", ENGINE_QUEUE, CanaryNews, Nothing)
TEND_SANDBOXES: Final = Step("tend_sandboxes", RUNNER_QUEUE, SandboxOrder, SandboxReport)

# These only end work, so they run while the owner holds the mind.
ENDING_STEPS: Final = frozenset({END_WORKLOAD.name, TIDY_WORKLOADS.name})
