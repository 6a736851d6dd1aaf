"""All that a seat knows when it acts, on a thought or on a decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from contract.decisions import SeatRole
from contract.evidence import Document, ToolUse
from contract.text import Untrusted
from contract.views import VerdictView
from contract.vocabulary import Form, Stage, ThoughtKind, Topic
from mind.chance import sampling_seed
from mind.conversation import Heard, reading_order


@dataclass(frozen=True)
class Remembered:
    """An earlier thought, and what came of it."""

    thought: str
    text_id: str
    text: Untrusted
    stage: Stage
    verdict: VerdictView | None


@dataclass(frozen=True)
class Brief:
    """What one seat is told. With an empty persona, it is put to the model as itself."""

    agent: str
    persona: Untrusted
    model: str
    # The thought, or the decision's question.
    subject: Untrusted
    kind: ThoughtKind | Literal["decision"]
    sampling_seed: int
    form: Form | None = None
    role: SeatRole = "voter"
    colleagues: Sequence[str] = ()
    heard: Sequence[Heard] = ()
    recalled: Sequence[Remembered] = ()
    guidance: Untrusted | None = None
    documents: Sequence[Document] = ()
    # The questions that this one follows, and what any seat's tools have found.
    earlier: Sequence[Untrusted] = ()
    findings: Sequence[ToolUse] = ()
    skills: Sequence[Untrusted] = ()
    # In this seat's own order, which its place gave it.
    options: Sequence[Untrusted] = ()
    place: int = 0
    # Only a fork sets it.
    temperature: float | None = None
    text_ids: Sequence[str] = ()
    about: Topic | None = None

    @property
    def wants_words(self) -> bool:
        return self.kind == "question" and self.form in ("open", "options")

    @property
    def quotes(self) -> list[str]:
        """The stored texts that its prompts may hold, and with which they are erased."""
        heard = (each.text_id for each in self.heard)
        return [*self.text_ids, *heard, *(each.text_id for each in self.recalled)]


@dataclass(frozen=True)
class CommitteeFacts:
    """What all the seats of a committee on a thought share, whether in a tick or off the record."""

    thought: Untrusted
    text_id: str
    kind: ThoughtKind
    form: Form | None
    about: Topic | None
    agents: Sequence[str]
    in_turn: bool
    said: Sequence[Heard]
    recalled: Sequence[Remembered]
    guidance: Untrusted | None
    promotion: int
    seed: int
    rounds: int

    def brief(
        self, agent: str, persona: Untrusted, persona_id: str, model: str, speaking_round: int
    ) -> Brief:
        """A round of 0 is the vote."""
        turn = speaking_round or self.rounds + 1
        heard = reading_order(
            self.said, reader=agent, before_round=turn, seed=self.seed, promotion=self.promotion
        )
        if self.in_turn:
            so_far = {e.agent: e for e in self.said if e.round == turn and not e.is_aside}
            earlier = self.agents[: self.agents.index(agent)]
            heard += [so_far[name] for name in earlier if name in so_far]
        return Brief(
            agent=agent,
            persona=persona,
            model=model,
            subject=self.thought,
            kind=self.kind,
            form=self.form,
            about=self.about,
            sampling_seed=sampling_seed(self.seed, self.promotion, agent, turn),
            colleagues=sorted(set(self.agents) - {agent}),
            heard=heard,
            recalled=self.recalled,
            guidance=self.guidance if speaking_round else None,
            text_ids=[self.text_id, persona_id],
        )
