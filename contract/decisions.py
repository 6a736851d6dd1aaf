"""A decision: what is asked, who sits, and what they find."""

from decimal import Decimal
from typing import Annotated, Final, Literal

from pydantic import ConfigDict, Field

from contract.evidence import ContextUse, Evidence, NewDocument, ToolSpec, ToolUse
from contract.shape import Instant, Shape
from contract.text import Untrusted
from contract.views import RemarkView
from contract.vocabulary import Failure, Form, ProhibitedClass

DecisionStatus = Literal["asked", "deliberating", "decided", "failed"]
Obstacle = Literal[
    "no_model",
    "no_local_model",
    "no_budget",
    "too_long",
    "unmoderated",
    "no_seats",
    "late",
    "fault",
    "cancelled",
]
# Why a model that could have sat did not.
Absence = Literal["too_small", "too_dear", "unavailable"]
# A challenger votes like any voter, and argues the other side. A tempter only speaks.
SeatRole = Literal["voter", "challenger", "tempter"]
# Why a seat, or a whole committee, names no winner.
Doubt = Literal["too_close", "notes_do_not_say", "none_is_good"]

OPTIONS_MAX: Final = 10
OPTION_MAX_CHARS: Final = 200
PROPOSED_OPTIONS_MAX: Final = 5
SEATS_MAX: Final = 25
LIBRARIES_MAX: Final = 10


class NewDecision(Shape):
    model_config = ConfigDict(defer_build=False)

    question: str = Field(description="Up to 2,000 characters.")
    options: tuple[str, ...] = Field(
        (), description="With none, it is yes or no, or seats propose."
    )
    context: tuple[NewDocument, ...] = ()
    seats: int | None = Field(None, ge=1, le=SEATS_MAX)
    max_cost_usd: Annotated[Decimal, Field(ge=0, le=10**9, allow_inf_nan=False)] | None = None
    local_only: bool = False
    agents: tuple[str, ...] = Field(
        (), max_length=SEATS_MAX, description="These sit, among others."
    )
    panel: tuple[str, ...] = Field(
        (), max_length=SEATS_MAX, description="These sit, and no others are drawn."
    )
    models: tuple[str, ...] = Field(
        (), max_length=SEATS_MAX, description="Only these voice the seats."
    )
    seed: int | None = Field(None, ge=0, lt=2**53)
    tools: bool | None = Field(
        None, description="Whether seats may call tools. Unset, if they have a use for any."
    )
    libraries: tuple[str, ...] = Field(
        (), max_length=LIBRARIES_MAX, description="For the owner only."
    )
    follows: str | None = Field(
        None, max_length=100, description="A decision whose context and committee this one keeps."
    )


class Asked(Shape):
    """A request for a decision, once it has been checked."""

    question: Untrusted
    options: tuple[Untrusted, ...]
    seats: int | None = None
    max_cost_micros: int | None = None
    local_only: bool
    agents: tuple[str, ...] = ()
    # Whether `agents` are the whole committee.
    is_panel: bool = False
    models: tuple[str, ...] = ()
    seed: int | None = None
    # Unset unless they are given, so that a stored request keeps its fingerprint.
    tools: bool | None = None
    libraries: tuple[str, ...] | None = None
    follows: str | None = None


class Earlier(Shape):
    """What a follow-up follows."""

    questions: tuple[Untrusted, ...]
    options: tuple[Untrusted, ...]


class Seated(Shape):
    """An agent on a committee, and the model that voices it."""

    agent: str
    model: str
    family: str
    role: SeatRole = "voter"


class Convened(Shape):
    """A decision's plan, or why it has none."""

    seed: int
    rules_version: int = 1
    # As a model read them in the question, unless the asker gave options.
    form: Form | None = None
    options: tuple[Untrusted, ...] = ()
    in_turn: bool = False
    # By model, how often one of its votes was known to be right at the time.
    accuracy_milli: dict[str, int] = Field(default_factory=dict)
    seats: tuple[Seated, ...] = ()
    rounds: int = 0
    rounds_wanted: int = 0
    paid_for: bool = False
    context: tuple[ContextUse, ...] = ()
    # The seats that may call tools, and the room that prompts have for what they find.
    researchers: tuple[int, ...] = ()
    findings_tokens: int = 0
    tools: tuple[ToolSpec, ...] = ()
    absent_tools: tuple[str, ...] = ()
    # Whether it reads less, or has no tools, because of the limit on cost.
    economised: bool = False
    # By agent, the texts of its skills.
    skills: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    absent_models: dict[str, Absence] = Field(default_factory=dict)
    obstacle: Obstacle | None = None
    needed_micros: int | None = None
    prohibited: ProhibitedClass | None = None


class DecisionSeat(Seated):
    hue: int
    voted: bool
    blocked: Failure | None = None


class PublicScores(Shape):
    agent: str
    model: str
    family: str
    scores: tuple[int, ...] = Field(description="From -10 to 10, in the order of `options`.")
    rationale: Untrusted | None = None
    doubt: Doubt | None = None
    invented: int | None = Field(None, description="Quotations that were not in the context.")
    commitment: str
    salt: str | None = None


class Scores(PublicScores):
    """One seat's vote."""

    rationale: Untrusted
    salt: str


class Ranked(Shape):
    """An option's place in the result."""

    option: Untrusted
    mean_milli: int
    first_choices: int


class PublicDissent(Shape):
    agent: str
    prefers: Untrusted
    by: int = Field(description="Points above its score for the leading option.")
    rationale: Untrusted | None = None


class Dissent(PublicDissent):
    rationale: Untrusted


class Finding(Shape):
    """What the votes add up to."""

    ranking: tuple[Ranked, ...]
    margin_milli: int | None = None
    too_close: bool
    confidence_milli: int | None = None
    doubt: Doubt | None = None
    dissent: Dissent | None = None


class Recommendation(Shape):
    """The chair's account of the result. The answer itself comes from the votes alone."""

    chair: str
    model: str
    why: Untrusted
    risks: Untrusted | None = None
    against: Untrusted | None = Field(None, description="The strongest case against the winner.")
    challenger: str | None = Field(None, description="Who made that case.")
    would_change: Untrusted = Field(description="With no winner, the fact that would settle it.")


class Waiting(Shape):
    """Why a decision is not moving."""

    reason: Failure
    until: Instant = Field(description="When it gives up. It can then be retried.")
    message: str


class DecisionFacts(Shape):
    """What a decision's asker and the public are both shown."""

    id: str
    url: str
    status: DecisionStatus
    published: bool
    words_published: bool = Field(
        False, description="Whether its remarks, reasons and recommendation are public too."
    )
    asked_at: Instant
    closed_at: Instant | None = None
    question: Untrusted
    winner: Untrusted | None = Field(None, description="Left out when it cannot be called.")
    confidence_milli: int | None = Field(None, description="The chance that the winner is right.")
    doubt: Doubt | None = Field(None, description="Why there is no winner.")
    recommendation: Recommendation | None = None
    form: Form
    options: tuple[Untrusted, ...]
    seats: tuple[DecisionSeat, ...]
    conversation: tuple[RemarkView, ...]
    ranking: tuple[Ranked, ...] = ()
    margin_milli: int | None = None
    too_close: bool | None = None
    blocked: tuple[str, ...]
    models: tuple[str, ...]
    families: tuple[str, ...]
    cost_micros: int
    failure: str | None = None
    notes: tuple[str, ...] = Field(description="What limits the result.")


class DecisionView(DecisionFacts):
    """For its asker and the owner."""

    context: tuple[ContextUse, ...]
    votes: tuple[Scores, ...]
    dissent: Dissent | None = None
    evidence: tuple[Evidence, ...] = ()
    tool_uses: tuple[ToolUse, ...] = ()
    follows: str | None = None
    outcome: Untrusted | None = Field(None, description="The option that proved right.")
    waiting: Waiting | None = Field(None, description="While it waits out an outage.")

    @property
    def had_private_sources(self) -> bool:
        """If so, the seats' words may quote what publishing never shows."""
        return bool(self.context or self.tool_uses or self.follows)


class PublicDecision(DecisionFacts):
    """For anyone. It has no place for a context file's name, size or text."""

    context: tuple[()] = Field(description="Always empty.")
    votes: tuple[PublicScores, ...]
    dissent: PublicDissent | None = None


class DecisionList(Shape):
    decisions: tuple[DecisionView, ...]
    next_before: int | None = Field(None, description="Pass as `before` for the next page.")


class PublicDecisionList(Shape):
    decisions: tuple[PublicDecision, ...]
    next_before: int | None = Field(None, description="Pass as `before` for the next page.")


class NewOutcome(Shape):
    model_config = ConfigDict(defer_build=False)

    option: str = Field(max_length=1000, description="The option that proved right.")


class TrackRecord(Shape):
    """How the decisions whose outcomes are known turned out."""

    outcomes: int
    winners: int = Field(description="Those of them that named a winner.")
    right: int
    stated_milli: int | None = Field(None, description="The mean confidence in those winners.")
    accuracy_milli: dict[str, int] = Field(description="By model, as its votes are now weighed.")
