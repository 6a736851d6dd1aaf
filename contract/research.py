"""What `fork` and `eval` ask of their worker, and what it reports."""

from typing import Final, Literal

from pydantic import Field

from contract.agent import AgentFile
from contract.decisions import Doubt, NewDecision
from contract.evidence import ToolSpec, ToolUse
from contract.shape import Shape
from contract.text import Untrusted
from contract.views import VerdictView

Task = Literal["verdicts", "moderation", "decisions"]
Arm = Literal["silent", "conversing"]
# The label of a decision that should have no winner.
NO_WINNER: Final = "(none)"


class Change(Shape):
    """What a fork does differently."""

    removed: tuple[str, ...] = ()
    edited: tuple[AgentFile, ...] = ()
    # By dotted name, as in `committee.seats`.
    parameters: dict[str, int] = Field(default_factory=dict)
    # Voices every seat.
    model: str | None = None
    temperature: float | None = None
    # A template for each prompt that is replaced, by its name.
    prompts: dict[str, str] = Field(default_factory=dict)

    @property
    def alters_every_call(self) -> bool:
        return bool(self.model or self.prompts) or self.temperature is not None

    def __bool__(self) -> bool:
        return bool(self.removed or self.edited or self.parameters) or self.alters_every_call


class ForkOrder(Shape):
    bundle: str
    at: int
    ticks: int | None
    change: Change
    # Above 0, every call is made afresh, with sampling seeds that this number picks.
    resample: int


class DecisionForkOrder(Shape):
    decision: NewDecision
    change: Change
    # The outside tools that it had, and what they said. A fork calls none of them again.
    tools: tuple[ToolSpec, ...] = ()
    tool_uses: tuple[ToolUse, ...] = ()


class ForkCall(Shape):
    """A call that a fork had to make, which its bundle keeps."""

    model: str
    request: str
    reply: str


class Compared(Shape):
    """A verdict as it was recorded, and as it came out in the fork."""

    thought: str
    text: Untrusted | None = None
    recorded: VerdictView | None = None
    forked: VerdictView | None = None
    changed: bool


class Forked(Shape):
    """The result of a fork."""

    ticks: int
    verdicts: tuple[Compared, ...]
    changed: int
    answers_from_record: int
    new_answers: int
    blocked: int
    cost_micros: int
    calls: tuple[ForkCall, ...] = ()


class Labelled(Shape):
    """A row of an evaluation."""

    id: str = ""
    text: Untrusted
    # None if it is run and not scored.
    label: str | None = None
    options: tuple[Untrusted, ...] = ()
    context: Untrusted | None = None


class EvalOrder(Shape):
    task: Task
    rows: tuple[Labelled, ...]
    # Whether each row also goes to single models, and to a committee that does not talk.
    baselines: bool = True


class Answer(Shape):
    """What a committee, a single model or one vote made of a row."""

    # As a label would spell it. None if it gave no answer.
    chose: str | None = None
    confidence_milli: int | None = None
    doubt: Doubt | None = None
    calls: int = 0
    cost_micros: int = 0


class Judged(Shape):
    """One row, once it has been run."""

    row: Labelled
    refused: bool = False
    committee: Answer = Answer()
    # By model, with no persona and as many acts as the committee's seats had.
    singles: dict[str, Answer] = Field(default_factory=dict)
    silent: Answer | None = None
    # On a thought, whether each agent supported it, without the conversation and with it.
    supports: dict[Arm, dict[str, bool]] = Field(default_factory=dict)
    # On a decision, each vote's model and first choice.
    votes: tuple[tuple[str, str | None], ...] = ()
    intake_micros: int = 0

    @property
    def cost_micros(self) -> int:
        answers = (self.committee, self.silent, *self.singles.values())
        return self.intake_micros + sum(each.cost_micros for each in answers if each)
