"""One agent, tried on one thought, outside any tick."""

from contract.agent import AgentFile
from contract.shape import Shape
from contract.text import Untrusted
from contract.vocabulary import ThoughtKind


class Trial(Shape):
    """An agent and a thought for `agents try`."""

    agent: AgentFile
    thought: Untrusted


class Tried(Shape):
    """What `agents try` found."""

    kind: ThoughtKind
    features: dict[str, int]
    score_milli: int
    model: str
    stance: int
    rationale: Untrusted
    nearest: str
    nearest_likeness_milli: int
    nearest_score_milli: int
    cost_micros: int
