"""What workflows and activities say to each other: fixed names, ids and small numbers.

All of it is kept in Temporal's histories, so no field may hold text, a stance or a secret.
"""

from dataclasses import dataclass
from typing import Final, Generic, Literal, TypeVar

from pydantic import Field

from contract.hooks import HookJob, HookResult
from contract.runs import RunRequest, RunResult
from contract.shape import Shape
from contract.tasks import IgnoredBecause, TaskStage, TaskStep
from contract.vocabulary import Failure, Stage

ENGINE_QUEUE: Final = "engine"
BROKER_QUEUE: Final = "broker"
# The broker's too, with slots of its own, which a backlog of thoughts cannot take from committees.
INTAKE_QUEUE: Final = "broker-intake"
RUNNER_QUEUE: Final = "runner"
# The broker's too. The observer's workflow runs there as well, so no other queue can hold it up.
OBSERVER_QUEUE: Final = "broker-observer"
WORKFLOW_QUEUES: Final = (ENGINE_QUEUE, OBSERVER_QUEUE)
MIND_ID: Final = "mind"
LOOK_SIGNAL: Final = "look"
APPROVE_SIGNAL: Final = "approve"
REJECT_SIGNAL: Final = "reject"
SIGNALLED_MAX_CHARS: Final = 500

SyncAct = Literal["research", "propose", "speak", "vote"]

TICK_ATTRIBUTE: Final = "Tick"
IDEA_ATTRIBUTE: Final = "Idea"
STAGE_ATTRIBUTE: Final = "Stage"


def idea_workflow_id(thought: str) -> str:
    return f"idea-{thought}"


def tick_workflow_id(tick: int) -> str:
    return f"tick-{tick}"


def decision_workflow_id(decision: str) -> str:
    return f"decision-{decision}"


def upkeep_workflow_id(chore: str) -> str:
    return f"upkeep-{chore}"


class Nothing(Shape):
    """The input or result of a step that needs none."""


class Chore(Shape):
    """Names the periodic work that a workflow is to do."""

    name: str


class MindState(Shape):
    # Every open thought up to this place in the log has been given its Idea.
    cursor: int = 0
    running_tick: int | None = None
    # Seconds since the epoch, by the workflow's clock.
    reconcile_at: float = 0


class IdeaRef(Shape):
    thought: str


class IdeaState(Shape):
    thought: str
    stage: Stage
    page: str
    # Once it has graduated, and until its task is settled.
    task: TaskStage | None = None
    step: TaskStep | None = None


class OwnersSignal(IdeaRef):
    """An approval or a rejection that came as a Temporal signal, and is yet to be checked."""

    approves: bool
    code: str = ""
    reason: str = ""


class SignalResult(Shape):
    ignored: IgnoredBecause | None = None


class Checking(IdeaRef):
    """A patch on its way to a runner and back."""

    # The task's place in the log when the run was asked for.
    version: int = 0
    request: RunRequest | None = None
    # What a runner said, as it came.
    said: str | None = None


class Survey(Shape):
    """Asks the log for the open thoughts after a cursor."""

    cursor: int
    limit: int


class Agenda(Shape):
    """What the Mind is to start next."""

    cursor: int
    ideas: tuple[IdeaState, ...]
    tick: int | None
    next_tick_in_seconds: float | None
    chores: tuple[str, ...] = ()


class Mismatches(Shape):
    """Where Temporal and the log disagree."""

    missing: tuple[IdeaState, ...]
    # Ideas that have yet to notice what the log says.
    lingering: tuple[str, ...]
    look_again_in_seconds: float


class TickRef(Shape):
    tick: int


class TickPlan(Shape):
    # Empty when the log already holds this tick's triage.
    triaging: tuple[str, ...]
    rounds: int


class AgentRef(Shape):
    tick: int
    agent: str


class Allocation(Shape):
    """Points for (positive) or against (negative) ideas, given by their place in the pool."""

    agent: str
    places: tuple[int, ...]
    points: tuple[int, ...]
    hook: HookJob | None = None


class Triage(Shape):
    tick: int
    allocations: tuple[Allocation, ...]
    # By agent, what a runner said, as it came.
    hooked: dict[str, str] = Field(default_factory=dict)


class Committee(Shape):
    thought: str
    agents: tuple[str, ...]
    page: str
    in_turn: bool = False


class Promotions(Shape):
    committees: tuple[Committee, ...]
    expired: tuple[str, ...]


class BallotRef(Shape):
    tick: int
    thought: str


class SeatRef(BallotRef):
    agent: str


class Turn(SeatRef):
    round: int


class Acted(Shape):
    """How a seat's turn or vote ended."""

    act: Literal["spoke", "passed", "voted", "blocked", "late"]
    # No vote still to come could change the result. It does not say what that is.
    settled: bool = False


class BallotResult(Shape):
    revealed: bool


class TickResult(Shape):
    tick: int
    verdicts: int


class DecisionRef(Shape):
    decision: str


class Procedure(Shape):
    """How one committee deliberates. Who sits on a decision is private, so seats go by number."""

    seats: int
    researchers: tuple[int, ...] = ()
    proposing: bool = False
    rounds: int
    # One seat at a time, for a model that is too slow to serve them together.
    in_turn: bool = False
    # Unless these are given, every seat speaks and votes. Those with no vote come last.
    speakers: tuple[int, ...] | None = None
    voters: int | None = None


class DecisionTurn(DecisionRef):
    seat: int
    round: int = 0


class DecisionSync(DecisionRef):
    """The turns that seats take at the same time."""

    act: SyncAct
    seats: tuple[int, ...]
    round: int = 0

    @property
    def turns(self) -> list[DecisionTurn]:
        return [DecisionTurn(decision=self.decision, seat=n, round=self.round) for n in self.seats]


class ActedTogether(Shape):
    # By seat, in the order given. None for one that could not finish.
    acts: tuple[Acted | None, ...]


class WaitingForModel(Exception):
    """A step cannot go on just now, and is to be tried again."""

    def __init__(self, reason: Failure, longest_seconds: int = 30) -> None:
        super().__init__(reason)
        self.reason: Failure = reason
        self.longest_seconds = longest_seconds


class StaleTick(Exception):
    """The log is at another tick than the workflow, which then has nothing more to do."""


Input = TypeVar("Input", bound=Shape)
Result = TypeVar("Result", bound=Shape)


@dataclass(frozen=True)
class Step(Generic[Input, Result]):
    """An activity as a workflow knows it, without importing the code that runs it."""

    name: str
    queue: str
    takes: type[Input]
    gives: type[Result]
    # For one of the engine's that may take longer than a few seconds.
    slow: bool = False


SURVEY: Final = Step("survey", ENGINE_QUEUE, Survey, Agenda)
FIND_MISMATCHES: Final = Step("find_strays", ENGINE_QUEUE, Survey, Mismatches)
READ_IDEA: Final = Step("read_idea", ENGINE_QUEUE, IdeaRef, IdeaState)
OPEN_TICK: Final = Step("open_tick", ENGINE_QUEUE, TickRef, TickPlan)
TRIAGE: Final = Step("triage", ENGINE_QUEUE, AgentRef, Allocation)
PROMOTE: Final = Step("promote", ENGINE_QUEUE, Triage, Promotions)
CLOSE_TICK: Final = Step("close_tick", ENGINE_QUEUE, TickRef, TickResult)

MODERATE: Final = Step("moderate", INTAKE_QUEUE, IdeaRef, IdeaState)
ASSESS: Final = Step("assess", INTAKE_QUEUE, IdeaRef, IdeaState)
REMARK: Final = Step("remark", BROKER_QUEUE, Turn, Acted)
VOTE: Final = Step("vote", BROKER_QUEUE, SeatRef, Acted)
CLOSE_BALLOT: Final = Step("close_ballot", BROKER_QUEUE, BallotRef, BallotResult)
DAYDREAM: Final = Step("daydream", BROKER_QUEUE, Nothing, Nothing)
DRILL: Final = Step("drill", BROKER_QUEUE, Nothing, Nothing)
PAYMENTS: Final = Step("payments", BROKER_QUEUE, Nothing, Nothing)

CONVENE: Final = Step("convene", BROKER_QUEUE, DecisionRef, Procedure)
RESEARCH: Final = Step("research", BROKER_QUEUE, DecisionTurn, Acted)
PROPOSE: Final = Step("propose", BROKER_QUEUE, DecisionTurn, Acted)
DISCUSS: Final = Step("discuss", BROKER_QUEUE, DecisionTurn, Acted)
SCORE: Final = Step("score", BROKER_QUEUE, DecisionTurn, Acted)
ACT_TOGETHER: Final = Step("act_together", BROKER_QUEUE, DecisionSync, ActedTogether)
DECIDE: Final = Step("decide", BROKER_QUEUE, DecisionRef, Nothing)

PREPARE_CHECK: Final = Step("prepare_check", ENGINE_QUEUE, IdeaRef, Checking)
CONCLUDE_CHECK: Final = Step("conclude_check", ENGINE_QUEUE, Checking, IdeaState)
PREPARE_CANARY: Final = Step("prepare_canary", ENGINE_QUEUE, Nothing, RunRequest)
CHECK_SIGNAL: Final = Step("heed", ENGINE_QUEUE, OwnersSignal, SignalResult)
TASK_STEPS: Final[dict[TaskStep, Step[IdeaRef, IdeaState]]] = {
    "look": READ_IDEA,
    "screen": Step("screen", INTAKE_QUEUE, IdeaRef, IdeaState),
    "score": Step("write_scorecard", INTAKE_QUEUE, IdeaRef, IdeaState),
    "implement": Step("implement", INTAKE_QUEUE, IdeaRef, IdeaState),
    "review": Step("review", INTAKE_QUEUE, IdeaRef, IdeaState),
    "offer": Step("offer", ENGINE_QUEUE, IdeaRef, IdeaState),
    "snapshot": Step("snapshot", INTAKE_QUEUE, IdeaRef, IdeaState),
    "merge": Step("merge", ENGINE_QUEUE, IdeaRef, IdeaState),
    "judge": Step("judge", INTAKE_QUEUE, IdeaRef, IdeaState),
}

CHECK: Final = Step("check", RUNNER_QUEUE, RunRequest, RunResult)
HOOK: Final = Step("hook", RUNNER_QUEUE, HookJob, HookResult)

ARCHIVE: Final = Step("archive_histories", ENGINE_QUEUE, Nothing, Nothing)
AUDIT_ROSTER: Final = Step("audit_roster", ENGINE_QUEUE, Nothing, Nothing)
FORGET_BLOBS: Final = Step("forget_blobs", ENGINE_QUEUE, Nothing, Nothing)
REMEMBER: Final = Step("remember", BROKER_QUEUE, Nothing, Nothing)
PACK_CALLS: Final = Step("pack_calls", BROKER_QUEUE, Nothing, Nothing)
MIRROR: Final = Step("mirror", BROKER_QUEUE, Nothing, Nothing)
REPOSITORIES: Final = Step("repositories", BROKER_QUEUE, Nothing, Nothing)
SOURCES: Final = Step("sources", INTAKE_QUEUE, Nothing, Nothing)
OBSERVE: Final = Step("observe", OBSERVER_QUEUE, Nothing, Nothing)

# These run while the owner holds the mind. SOURCES and OBSERVE then do nothing, REPOSITORIES starts
# and offers no work, and the rest start no thinking.
HOUSEKEEPING: Final = {
    step.name: step
    for step in (
        *(ARCHIVE, AUDIT_ROSTER, FORGET_BLOBS, REMEMBER, PACK_CALLS),
        *(MIRROR, REPOSITORIES, SOURCES, OBSERVE),
    )
}
CHORES: Final = {step.name: step for step in (DAYDREAM, DRILL, PAYMENTS)} | HOUSEKEEPING
