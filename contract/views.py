"""What the routes return and the commands print."""

from datetime import date
from typing import Literal

from pydantic import ConfigDict, Field

from contract.chain import Event
from contract.control import IncidentView
from contract.errors import ErrorCode
from contract.events import Attention
from contract.parameters import ModelCard
from contract.recovery import RecoveryView
from contract.shape import Instant, Shape
from contract.tasks import ProposalView, TaskView
from contract.text import Untrusted
from contract.vocabulary import (
    AgentKind,
    AgentStatus,
    ArchiveReason,
    ExpiryReason,
    Failure,
    Form,
    Hindrance,
    ModelRole,
    ModelState,
    Move,
    Origin,
    Outcome,
    ProhibitedClass,
    QuarantineReason,
    Rung,
    Stage,
    SubCap,
    ThoughtKind,
    ThoughtStatus,
    Topic,
)


class NewThought(Shape):
    # FastAPI warns about a body whose schema is built late.
    model_config = ConfigDict(defer_build=False)

    text: str = Field(description="Up to 2,000 characters. Public once it has been moderated.")
    kind: ThoughtKind | None = Field(None, description="Left out, the assessor decides.")
    about: Topic | None = Field(None, description="Makes it a change to the mind's own display.")


class Receipt(Shape):
    """The answer to sending a thought."""

    id: str
    status: ThoughtStatus
    url: str
    joined: bool = Field(
        description="The same text was already open, or lately abandoned, and this is it."
    )


class Refusal(Shape):
    prohibited: ProhibitedClass = Field(alias="class")
    message: str


class Expiry(Shape):
    reason: ExpiryReason
    message: str


class WaitView(Shape):
    ahead: int = Field(description="Thoughts that are likely to be heard first.")
    seconds: int | None = Field(None, description="Until the verdict, judging by recent ticks.")
    hindrance: Hindrance | None = None
    message: str


class SeatView(Shape):
    agent: str
    kind: AgentKind
    hue: int
    model: str
    score_milli: int = Field(description="The agent's natural score, in thousandths.")
    voted_at: Instant | None = None
    commitment: str | None = None
    blocked: Failure | None = None
    blocked_at: Instant | None = None


class RemarkView(Shape):
    agent: str
    round: int
    move: Move
    to: str | None = None
    text: Untrusted | None = None
    at: Instant


class AsideView(Shape):
    """A visitor's paid remark. It has no seat and no vote."""

    round: int = Field(description="The seats read it after this round.")
    after: int = Field(description="How many of the seats' own remarks came before it.")
    text: Untrusted | None = None
    at: Instant


class VoteView(Shape):
    agent: str
    stance: int
    rationale: Untrusted | None = None
    forecast: int | None = None
    model: str
    voted_at: Instant
    commitment: str
    salt: str
    rationale_digest: str
    rationale_salt: str | None = None


class VerdictView(Shape):
    outcome: Outcome
    mean_milli: int
    in_favour: int
    against: int
    in_words: bool | None = Field(
        None, description="The question wants no yes or no, so a stance says how sure a seat is."
    )

    def for_form(self, form: Form | None) -> "VerdictView":
        return self.model_copy(update={"in_words": form in ("open", "options") or None})


class AnswerView(Shape):
    """Of the seats' answers in words, the one that is nearest to the others."""

    agent: str
    text: Untrusted


class VoidView(Shape):
    cast: int
    seats: int
    outage: bool
    message: str


class CommitteeView(Shape):
    tick: int
    ballot: str
    seated_at: Instant
    closed_at: Instant | None = None
    attention: Attention
    seats: tuple[SeatView, ...]
    conversation: tuple[RemarkView, ...]
    asides: tuple[AsideView, ...] = ()
    votes: tuple[VoteView, ...] | None = None
    verdict: VerdictView | None = None
    void: VoidView | None = None
    recalled: tuple[str, ...] = Field(description="Earlier thoughts that its seats were told of.")
    standing_moves: dict[str, int] = Field(description="What each forecast won or lost.")


class ThoughtView(Shape):
    """`conversation`, `votes` and `verdict` repeat those of the latest committee."""

    id: str
    seq: int
    url: str
    status: ThoughtStatus
    stage: Stage
    origin: Origin
    received_at: Instant
    closed_at: Instant | None = None
    text: Untrusted | None = Field(None, description="Left out until a moderator allows it.")
    redacted: bool = False
    kind: ThoughtKind | None = None
    form: Form | None = None
    about: Topic | None = Field(None, description="For a change that is not to the agents.")
    answer: AnswerView | None = None
    features: dict[str, int] | None = None
    dreamer: str | None = Field(None, description="The agent that daydreamed it.")
    source: str | None = Field(None, description="The name of the source that it came from.")
    joined: int
    hastened: bool = Field(False, description="Someone paid to put it at the front of the queue.")
    raisable_at_tick: int | None = Field(None, description="When an abandoned idea may come back.")
    cost_micros: int
    refusal: Refusal | None = None
    expiry: Expiry | None = None
    wait: WaitView | None = Field(None, description="For an open thought that is read by its id.")
    conversation: tuple[RemarkView, ...] = ()
    votes: tuple[VoteView, ...] | None = None
    verdict: VerdictView | None = None
    committees: tuple[CommitteeView, ...] = ()
    task: TaskView | None = Field(None, description="For a change that has graduated.")
    revert: TaskView | None = Field(None, description="For a change that was graded harmful.")
    proposal: ProposalView | None = Field(None, description="For a proposal that has graduated.")


class Recollection(Shape):
    """A past thought that a search has found."""

    id: str
    url: str
    text: Untrusted
    stage: Stage
    verdict: VerdictView | None = None
    similarity_milli: int | None = Field(None, description="Left out for a match of words alone.")


class Recollections(Shape):
    thoughts: tuple[Recollection, ...]


class ThoughtList(Shape):
    thoughts: tuple[ThoughtView, ...]
    next_before: int | None = Field(None, description="Pass as `before` for the next page.")


class FitView(Shape):
    """How well a model voices an agent or, pooled, all of its agents."""

    votes: int
    fidelity_milli: int = Field(description="The correlation of stances with natural scores.")
    distinctiveness_milli: int = Field(description="Distance from colleagues; 1,000 is 10 points.")
    fit_milli: int | None = Field(None, description="Left out while there are too few votes.")


class AgentView(Shape):
    id: str
    name: str
    kind: AgentKind
    hue: int
    standing: int
    description: Untrusted
    persona: Untrusted
    author: Untrusted | None = None
    values: dict[str, int]
    status: AgentStatus
    reason: QuarantineReason | ArchiveReason | None = Field(None, description="Why it is idle.")
    hook: Untrusted | None = Field(None, description="The source of its hook.")
    model: str | None = Field(None, description="The model that voices it now.")
    fit: dict[str, FitView] = Field(description="By model.")


class AgentList(Shape):
    agents: tuple[AgentView, ...]


class StandingPoint(Shape):
    at: Instant
    standing: int


class PastVote(Shape):
    thought: str
    tick: int
    text: Untrusted | None = None
    stance: int
    rationale: Untrusted | None = None
    verdict: VerdictView


class BanView(Shape):
    thought: str
    since: Instant
    until: Instant | None = None


class BanReach(Shape):
    """Whom and what a ban on a thought's sender would cover."""

    thought: str
    browsers: int
    account: bool
    waiting: tuple[str, ...]
    network_until: Instant | None = None
    neighbours: int


class EventList(Shape):
    events: tuple[Event, ...]


class SubCapView(Shape):
    name: SubCap
    cap_micros: int
    spent_micros: int
    allowance_micros: int = Field(description="What new work may reserve now.")
    tripped: bool = Field(description="The breaker has stopped new work.")


class SpendView(Shape):
    day: date
    role: ModelRole
    model: str
    calls: int
    micros: int


class BudgetView(Shape):
    spent_micros: int = Field(description="Spent in this UTC month.")
    spent_today_micros: int
    income_micros: int = Field(description="Paid in this UTC month, less refunds and disputes.")
    monthly_cap_micros: int
    daily_cap_micros: int | None = None
    today: date
    sub_caps: tuple[SubCapView, ...]
    spend: tuple[SpendView, ...] = Field(description="This month, by day, role and model.")


class ModelView(Shape):
    name: str
    card: ModelCard
    state: ModelState
    reason: Failure | None = None
    agents: int = Field(description="How many it voices now.")
    fit: FitView | None = None


class CheckedModel(Shape):
    name: str
    provider: str
    milliseconds: int
    failure: Failure | None = None
    call: str | None = Field(None, description="The kind of call that failed.")
    reply: Untrusted | None = Field(None, description="What the provider said, if it failed.")
    key_is_unlimited: bool | None = None


class Condition(Shape):
    """What every view of the mind's health is made from."""

    can_think: bool = Field(description="False if a process or a role's models are missing.")
    problems: tuple[str, ...] = Field(description="Empty if nothing is wrong. No hold is one.")


class StatusView(Shape):
    condition: Condition
    tick: int
    tick_open: bool
    rung: Rung
    agents: int
    events: int
    thoughts: dict[ThoughtStatus, int]
    models: tuple[ModelView, ...]
    unstaffed: tuple[ModelRole, ...]
    budget: BudgetView
    recovery: RecoveryView
    incidents: tuple[IncidentView, ...] = Field(description="Those that are open, holds included.")
    waiting_for: tuple[str, ...] = Field(description="Processes without which it cannot think.")


class Health(Shape):
    status: Literal["ok", "degraded"] = "ok"
    problems: tuple[str, ...] | None = None


class ErrorDetail(Shape):
    code: ErrorCode
    message: str


class ErrorView(Shape):
    error: ErrorDetail
