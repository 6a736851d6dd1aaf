"""What the rules know of a world between two ticks, as a bundle or a checkpoint keeps it."""

from dataclasses import dataclass, field

from contract.parameters import Norms, Parameters
from contract.views import VerdictView
from contract.vocabulary import Form, ThoughtKind, Topic
from mind.roster import Member


@dataclass
class Idea:
    """A thought, as the rules know it. `number` is its first place in the log."""

    number: int
    sender: str
    daydream: bool
    text_id: str
    kind: ThoughtKind = "proposal"
    form: Form | None = None
    assessor: str = ""
    features: dict[str, int] = field(default_factory=dict)
    eligible_tick: int = 0
    outages: list[bool] = field(default_factory=list)
    abandoned_by: dict[str, int] = field(default_factory=dict)
    verdict: VerdictView | None = None
    redacted: bool = False
    hastened: int | None = None
    about: Topic | None = None


@dataclass
class AgentState:
    """An agent's hue and persona, and what its hook remembers."""

    hue: int
    persona_id: str
    memory: str | None = None
    hooked_tick: int = 0


@dataclass(frozen=True)
class PastVerdict:
    tick: int
    number: int
    verdict: VerdictView
    stances: dict[str, int]
    features: dict[str, int]


@dataclass
class SavedState:
    """A world between two ticks."""

    tick: int = 0
    parameters: Parameters | None = None
    members: dict[str, Member] = field(default_factory=dict)
    archived: dict[str, Member] = field(default_factory=dict)
    characters: dict[str, AgentState] = field(default_factory=dict)
    framings: dict[str, str] = field(default_factory=dict)
    norms: dict[str, Norms] = field(default_factory=dict)
    ideas: dict[str, Idea] = field(default_factory=dict)
    # Oldest first.
    pool: list[str] = field(default_factory=list)
    promotions: int = 0
    last_served: dict[str, int] = field(default_factory=dict)
    # By both agents' names, with a space between.
    shared: dict[str, list[list[int]]] = field(default_factory=dict)
    latest: list[PastVerdict] = field(default_factory=list)
    # The stances behind each graduated change that is yet to be graded.
    backings: dict[str, dict[str, int]] = field(default_factory=dict)
