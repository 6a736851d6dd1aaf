"""The state that observers share: the text view, the canvas and `WS /v1/live` all show this.

Collections are objects, so that a JSON merge patch can change one member.
"""

from typing import Literal

from pydantic import Field

from contract.shape import Instant, Shape
from contract.text import Untrusted
from contract.vocabulary import AgentKind, Outcome, Stage, ThoughtKind, ThoughtStatus

Act = Literal["seated", "remark", "aside", "pass", "sealed", "blocked", "vote", "verdict"]
Missing = Literal["engine", "gate", "api", "database"]


class Outage(Shape):
    """Why a relay's picture is not current, and how old it is."""

    missing: Missing
    as_of: Instant
    age_seconds: int
    notice: str


class LiveWorld(Shape):
    tick: int
    waiting: int
    activity: str
    wait: str
    setup: str | None = Field(None, description="What a first run is busy with.")
    setup_percent: int | None = None
    hunger: str | None = Field(None, description="Said while the runway is short.")
    erasure: str | None = Field(None, description="Changes when words are redacted or withdrawn.")
    outage: Outage | None = Field(None, description="Only from a relay.")
    renderer: str | None = Field(
        None, description="The attested renderer, which `/renderer/{id}` serves."
    )


class LiveAgent(Shape):
    kind: AgentKind
    hue: int
    standing: int
    size_percent: int = Field(description="Its bubble's area, against that of a new agent.")


class LiveThought(Shape):
    seq: int = Field(description="The event that last moved it.")
    status: ThoughtStatus
    stage: Stage
    label: str
    text: Untrusted | None = None


class Line(Shape):
    """One thing that happened in a committee."""

    act: Act
    at: Instant = Field(description="For a revealed vote, when it was cast.")
    label: str = Field(description="The substrate's words.")
    agent: str | None = None
    said: Untrusted | None = Field(None, description="The agent's words, or the visitor's.")
    stance: int | None = None
    mark: str | None = Field(None, description="The stance, as it is written.")
    outcome: Outcome | Literal["void"] | None = None


class LiveCommittee(Shape):
    tick: int
    thought: str
    text: Untrusted | None = None
    kind: ThoughtKind
    seats: tuple[str, ...]
    activation: dict[str, int] = Field(description="How strongly each agent reacted, 0 to 10.")
    lines: dict[str, Line] = Field(description="Numbered from 0, and only ever added to.")

    @property
    def ended(self) -> bool:
        return any(line.act == "verdict" for line in self.lines.values())


class LiveState(Shape):
    world: LiveWorld
    agents: dict[str, LiveAgent]
    thoughts: dict[str, LiveThought] = Field(description="Those that moved most recently.")
    committees: dict[str, LiveCommittee] = Field(
        description="By ballot: those that sit now, and those of the last tick that had any."
    )


class Snapshot(Shape):
    type: Literal["snapshot"] = "snapshot"
    stream: str
    seq: int
    state: LiveState
